//! CellProfiler's exports: a table of images, and tables of the objects found in them.

mod columns;
mod export;
mod join;
pub(super) mod object_set;
mod objects;
