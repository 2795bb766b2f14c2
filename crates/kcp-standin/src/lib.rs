//! A stand-in for kcp over real API servers, for the demo and the tests.
