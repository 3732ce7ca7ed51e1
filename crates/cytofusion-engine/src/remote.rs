//! What a cluster needs in order to carry out our plans: operators and fitted functions as bytes.

pub(crate) mod wire;

use std::sync::Arc;

use cytofusion_core::{Error, Result};
use datafusion::physical_plan::ExecutionPlan;
use serde::{Deserialize, Serialize};

use self::wire::{from_bytes, to_bytes};
pub use crate::context::Cluster;
pub use crate::operator::ExecutorState;
use crate::operator::{CellScan, CellScanExec, JobSpec, Opened, ScreenSpec, Selection, Task, TaskExec, Work};
pub use crate::sql::fitted_functions::{decode_function, encode_function};

/// Begins every plan of ours, so that processes of different versions refuse each other.
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
enum Operator {
    CellScan { screen: ScreenSpec, selection: Selection },
    Task { job: JobSpec, work: Work },
}

/// An operator as bytes, or `None` if it is not one of ours.
pub fn encode_plan(plan: &dyn ExecutionPlan) -> Option<Result<Vec<u8>>> {
    let operator = match plan.downcast_ref::<CellScanExec>() {
        Some(CellScanExec { work: scan, .. }) => Operator::CellScan {
            screen: scan.screen.spec(|open| ScreenSpec::of(open)),
            selection: Selection::clone(&scan.selection),
        },
        None => {
            let task = &plan.downcast_ref::<TaskExec>()?.work;
            Operator::Task { job: task.job.spec(|job| JobSpec::of(job)), work: task.work }
        }
    };
    let schema = serde_json::to_string(&plan.schema()).map_err(Error::internal);
    Some(schema.and_then(|schema| to_bytes(&(VERSION, operator, schema))))
}

/// The reverse of [`encode_plan`].
pub fn decode_plan(
    bytes: &[u8],
    input: Arc<dyn ExecutionPlan>,
    executor: Arc<ExecutorState>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let (version, rest): (String, _) = postcard::take_from_bytes(bytes).map_err(Error::internal)?;
    if version != VERSION {
        return Err(Error::failed(format!("the client is cytofusion {version}, and part of the cluster is {VERSION}"))
            .detail("start the same version everywhere"));
    }
    let (operator, schema): (Operator, String) = from_bytes(rest)?;
    let schema = serde_json::from_str(&schema).map_err(Error::internal)?;
    Ok(match operator {
        Operator::CellScan { screen, selection } => {
            let scan = CellScan::new(Opened::Sent(screen, executor), selection, None);
            Arc::new(CellScanExec::above(input, scan, schema))
        }
        Operator::Task { job, work } => {
            Arc::new(TaskExec::above(input, Task { job: Opened::Sent(job, executor), work }, schema))
        }
    })
}
