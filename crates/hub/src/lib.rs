//! One client for kcp and for Kubernetes: watches and leader election.
