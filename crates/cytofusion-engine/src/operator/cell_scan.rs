//! `CellScanExec`, which gives the rows of the table `cells`.

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::filter_record_batch;
use cytofusion_core::{Result, counted};
use cytofusion_io::{CellColumns, Part, Screen};

use tokio::sync::mpsc::Sender;

use super::exec::{Batches, ItemWork, ListExec, from_thread};
use super::executor::Opened;
use super::scope::TaskScope;
use super::spec::ScreenSpec;
use crate::open_screen::OpenScreen;
use crate::wire::sees_other_input;

/// A scan holds a batch that is being decoded, and one that waits to be taken.
const BATCHES_HELD: usize = 2;

pub(crate) type CellScanExec = ListExec<CellScan>;

/// Reads some columns of `cells` from each list of parts. It fails on a file that cannot be read.
#[derive(Clone, Debug)]
pub(crate) struct CellScan {
    pub screen: Opened<Arc<OpenScreen>, ScreenSpec>,
    pub columns: Vec<usize>,
    /// The [`Screen::version`] by whose files and columns the plan was made.
    pub version: u64,
}

impl ItemWork for CellScan {
    const OPERATOR: &'static str = "CellScanExec";

    type Item = Vec<Part>;

    async fn execute(self, parts: Vec<Part>, scope: TaskScope) -> Result<Batches> {
        let screen = match &self.screen {
            Opened::Here(open) => open.screen.clone(),
            Opened::Sent(spec, executor) => {
                executor.log(format!("cells, {self}: {}", counted(parts.len(), "file")));
                let screen = executor.screen(spec).await?.screen.clone();
                if screen.version() != self.version {
                    return Err(sees_other_input("the cells"));
                }
                screen
            }
        };
        let columns = CellColumns::of(&screen).project(&self.columns)?;
        Ok(from_thread(move |sender| read(&screen, &columns, &parts, sender, &scope)))
    }
}

/// Sends the rows of `parts`, and stops early if the receiver has gone.
fn read(
    screen: &Screen,
    columns: &CellColumns,
    parts: &[Part],
    sender: &Sender<RecordBatch>,
    scope: &TaskScope,
) -> Result<()> {
    let (memory, in_files) = (scope.reservation(), columns.in_files());
    for part in parts {
        let mut timer = scope.compute.timer();
        for batch in screen.scan(part, &in_files)? {
            let batch = batch?;
            let rows = columns.rows(&batch.wells, &batch.columns)?;
            let rows = batch.kept.map_or(Ok(rows.clone()), |kept| filter_record_batch(&rows, &kept))?;
            // A scan cannot make do with less memory, so it takes what it needs; operators that can spill make way.
            memory.resize(BATCHES_HELD * rows.get_array_memory_size());
            scope.note_memory(memory.size());
            scope.values_read.add(batch.wells.len() * in_files.len());
            timer.stop();
            if sender.blocking_send(rows).is_err() {
                return Ok(());
            }
            timer.restart();
        }
    }
    Ok(())
}

impl Display for CellScan {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "columns={}", self.columns.len())
    }
}
