//! Installs berth on a hub, joins clusters to it, and applies files.
