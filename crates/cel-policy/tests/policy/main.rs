//! The crate as its users see it.

mod bounds;
mod language;
mod mistakes;
mod reads;
mod rules;
mod world;
