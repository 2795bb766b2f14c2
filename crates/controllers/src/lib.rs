//! Runs the controller's logic against a hub.
