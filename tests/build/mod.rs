//! The build script's generators, on sources that are made up.

mod entries;
mod mirror;
