//! The engine, driven through its library as another operator would drive it.

#![allow(clippy::unwrap_used, clippy::panic)]

mod cases;
mod embedding;
mod events;
mod explain;
mod layers;
mod lints;
mod messages;
mod movement;
mod survive;
mod tiers;
mod trust;
mod versions;
mod world;
mod wrappers;
