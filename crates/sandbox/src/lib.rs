//! Real Kubernetes control planes on loopback, for the demo and the tests.
