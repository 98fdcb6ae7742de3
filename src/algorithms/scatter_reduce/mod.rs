//! Reduces items, or whole rows, into the groups that their indices name.

mod api;
mod few_groups;
mod launch;
mod partials;
mod problem;
mod sorted_rows;
mod tables;
