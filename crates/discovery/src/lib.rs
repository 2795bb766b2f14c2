//! The workspaces of a hub, their objects, and who may use whose targets.
