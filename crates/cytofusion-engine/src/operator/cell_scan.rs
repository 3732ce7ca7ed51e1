//! `CellScanExec`, the one operator that gives rows of the table `cells`.
//!
//! The reading is divided into *shares*, one for each partition, and the operator's first input has a row for each
//! share. Its second input is the wells to read, and it gives each of those rows once for every cell of that well. So
//! what is the same throughout a well can be planned below it. A `Recipe` says what the scan reads, works out and
//! gives.

mod formula;
mod reading;
mod recipe;
mod step;
mod stepper;
mod well_rows;

use std::fmt::{self, Debug, Display};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use cytofusion_core::{Error, Result, counted};
use cytofusion_io::{CellColumns, Screen};
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, stream};
use itertools::Itertools;

pub(crate) use self::formula::{ScanExpression, replace_columns};
use self::reading::ScanReader;
pub(crate) use self::recipe::{CELLS_OF_WELL, Recipe, ScanOutput, Selection, SlotSource};
pub(crate) use self::step::ScanStep;
pub(crate) use self::stepper::true_rows;
use self::well_rows::ScannedWells;
use super::exec::{BatchStream, ItemWork, ListExec};
use super::executor::Opened;
use super::scope::TaskScope;
use super::spec::ScreenSpec;
use crate::open_screen::OpenScreen;
use crate::remote::wire::sees_other_input;

pub(crate) type CellScanExec = ListExec<CellScan>;

/// Reads the cells of some wells. It fails on a file that cannot be read.
#[derive(Clone, Debug)]
pub(crate) struct CellScan {
    pub screen: Opened<Arc<OpenScreen>, ScreenSpec>,
    pub selection: Arc<Selection>,
    /// What the scan reads, works out and gives. It is `None` in a plan for a cluster, where each executor makes the
    /// plain recipe of the selection.
    pub recipe: Option<Arc<Recipe>>,
    wells: GatheredWells,
}

/// The rows of the wells to read. The first partition that needs them gathers them for all the partitions.
#[derive(Clone, Debug, Default)]
struct GatheredWells(Arc<OnceLock<Shared<Gathering>>>);

type Gathering = BoxFuture<'static, Result<Arc<ScannedWells>>>;

impl CellScan {
    pub fn new(screen: Opened<Arc<OpenScreen>, ScreenSpec>, selection: Selection, recipe: Option<Recipe>) -> Self {
        Self { screen, selection: Arc::new(selection), recipe: recipe.map(Arc::new), wells: GatheredWells::default() }
    }

    /// The operator, with a partition for each share.
    pub fn plan(self, schema: SchemaRef) -> Result<Arc<dyn ExecutionPlan>> {
        let shares = (0..self.selection.shares).collect_vec();
        Ok(Arc::new(CellScanExec::new(self, schema, &shares, shares.len())?))
    }

    pub fn with_recipe(&self, recipe: Recipe) -> Self {
        Self { recipe: Some(Arc::new(recipe)), wells: GatheredWells::default(), ..self.clone() }
    }

    async fn open(&self, share: usize) -> Result<Arc<Screen>> {
        match &self.screen {
            Opened::Here(open) => Ok(open.screen.clone()),
            Opened::Sent(spec, executor) => {
                executor.log(format!("cells, {self}: share {} of {}", share + 1, self.selection.shares));
                let screen = executor.screen(spec).await?.screen.clone();
                if screen.version() == self.selection.version { Ok(screen) } else { Err(sees_other_input("the cells")) }
            }
        }
    }
}

impl ItemWork for CellScan {
    const OPERATOR: &'static str = "CellScanExec";

    type Item = usize;

    async fn execute(self, share: usize, scope: TaskScope) -> Result<BatchStream> {
        let screen = self.open(share).await?;
        let recipe = match self.recipe {
            Some(recipe) => recipe,
            None => Arc::new(Recipe::plain(&screen, &CellColumns::of(&screen), &self.selection)?),
        };
        let gather = || ScannedWells::gather(screen.clone(), recipe.wells.clone(), scope.clone()).boxed().shared();
        let wells = self.wells.0.get_or_init(gather).clone().await?;
        let pieces = wells.pieces(share, self.selection.shares, &recipe);
        let reading = ScanReader::new(wells, recipe, pieces, scope);
        Ok(stream::try_unfold(Box::new(reading), next_rows).boxed())
    }

    fn input(&self) -> Option<&Arc<dyn ExecutionPlan>> {
        self.recipe.as_ref().map(|recipe| &recipe.wells)
    }

    fn with_input(&self, input: Option<Arc<dyn ExecutionPlan>>) -> Self {
        match self.recipe.as_deref().zip(input) {
            Some((recipe, wells)) => self.with_recipe(Recipe { wells, ..recipe.clone() }),
            None => self.clone(),
        }
    }

    fn expressions(&self) -> Vec<&Arc<dyn PhysicalExpr>> {
        self.recipe.iter().flat_map(|recipe| &recipe.steps).filter_map(ScanStep::expression).collect()
    }
}

/// Decodes on the query's own thread, so that the rows are still in its cache when they are used.
async fn next_rows(mut reading: Box<ScanReader>) -> Result<Option<(RecordBatch, Box<ScanReader>)>> {
    loop {
        // A condition may pass nothing for a long time, and the query must still stop when it is dropped.
        tokio::task::yield_now().await;
        let rows;
        if reading.may_wait() {
            let read = tokio::task::spawn_blocking(move || (reading.next_batch(), reading));
            (rows, reading) = read.await.map_err(Error::internal)?;
        } else {
            rows = reading.next_batch();
        }
        match rows? {
            Some(rows) if rows.num_rows() == 0 => {}
            rows => return Ok(rows.map(|rows| (rows, reading))),
        }
    }
}

impl Display for CellScan {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.recipe {
            Some(recipe) => Display::fmt(recipe, formatter),
            None => formatter.write_str(&counted(self.selection.columns.len(), "column")),
        }
    }
}
