mod align;
mod route;
mod rows;
