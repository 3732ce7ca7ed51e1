//! Users' files, as the readers understand them. The tests are one binary, so that an edit is linked once.

mod cellprofiler;
mod columns;
mod import;
mod lab;
mod misread_cells;
mod other_formats;
mod parquet_files;
mod platemaps;
mod text_tables;
mod wells;
