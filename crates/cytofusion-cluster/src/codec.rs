//! Our operators and models as bytes, beside Ballista's own.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use cytofusion_core::Error;
use cytofusion_engine::remote::{ExecutorState, decode_function, decode_plan, encode_function, encode_plan};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::ScalarUDF;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};

/// The first byte of our operators. Ballista's are Protocol Buffers messages, which never begin with it.
const OURS: u8 = 0;

#[derive(Debug, Default)]
pub(crate) struct Codec {
    executor: Arc<ExecutorState>,
    ballista: BallistaPhysicalExtensionCodec,
}

impl Codec {
    pub fn new(executor: Arc<ExecutorState>) -> Self {
        Self { executor, ..Self::default() }
    }
}

fn failed(error: Error) -> DataFusionError {
    DataFusionError::Execution(error.to_string())
}

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match (bytes, inputs) {
            ([OURS, bytes @ ..], [input]) => decode_plan(bytes, input.clone(), self.executor.clone()).map_err(failed),
            _ => self.ballista.try_decode(bytes, inputs, context, converter),
        }
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(ours) = encode_plan(&*node) else { return self.ballista.try_encode(node, bytes, converter) };
        bytes.push(OURS);
        bytes.extend(ours.map_err(failed)?);
        Ok(())
    }

    fn try_decode_udf(&self, _: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        decode_function(bytes).map_err(failed)
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        bytes.extend(encode_function(function).transpose().map_err(failed)?.into_iter().flatten());
        Ok(())
    }
}
