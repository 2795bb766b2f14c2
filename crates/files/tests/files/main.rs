//! The reader and the writer, through their public interface.

mod encodings;
mod folders;
mod kinds;
mod kubectl;
mod large;
mod limits;
mod lists;
mod places;
mod rendering;
mod strict;
mod support;
mod writing;
