//! The one reader and the one writer of Parquet files, for cells and results alike.

mod chunks;
mod coded_column;
mod encoder;
mod footer;
mod page_source;
mod prefetch;
mod read_ahead;
mod reader;
mod run_lengths;
mod writer;

pub(crate) use self::encoder::{ColumnEncoder, EncodedChunk};
pub use self::encoder::{Contents, Encoder, RowGroup};
pub(crate) use self::footer::Footers;
pub use self::footer::open_alone;
pub use self::prefetch::Prefetched;
pub(crate) use self::reader::BATCH_ROWS;
pub use self::reader::ParquetFile;
pub use self::writer::ParquetWriter;
