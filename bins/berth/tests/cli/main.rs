//! Tests that run the real binary.

// A helper that fails should fail its test.
#![allow(clippy::unwrap_used)]

mod files;
mod fixes;
mod gates;
mod import;
mod install;
mod links;
mod misread;
mod objects;
mod pages;
mod reference;
mod reports;
mod schemas;
mod scratch;
mod tenants;
mod terminal;
mod transcript;
mod what_if;
mod wrap;
