//! Working out the calls of `control_percentile`, from one reading of the controls' cells.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Float64Type};
use cytofusion_core::{Config, Error, ErrorKind, MetadataCache, Result, fingerprint};
use cytofusion_io::{CellColumns, Screen};
use cytofusion_stats::quantile;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::DataFusionError;
use datafusion::logical_expr::{Expr, ExprSchemable, ScalarUDF, cast, ident};
use datafusion::physical_plan::PhysicalExpr;
use itertools::Itertools;
use rayon::prelude::*;

use crate::conditions::on_wells::SqlConditions;
use crate::datafusion_setup::plain_context;
use crate::error::{from_datafusion, to_datafusion};
use crate::functions::control_percentile::{ControlPercentile, NAME, PercentilesByWell, ValueOfWell};
use cytofusion_analysis::design::{ControlGroup, Design};

/// The value and the percent, if `expr` is a call of `control_percentile`.
pub(crate) fn arguments(expr: &Expr) -> Option<(&Expr, &Expr)> {
    let Expr::ScalarFunction(call) = expr else { return None };
    call.func.inner().downcast_ref::<ControlPercentile>()?;
    call.args.iter().collect_tuple()
}

pub(crate) fn is_called_in(expr: &Expr) -> bool {
    expr.exists(|part| Ok(arguments(part).is_some())).unwrap_or(false)
}

/// For each call of `control_percentile` that was worked out, each well's percentile as the bits of an `f64`.
#[derive(Debug, Default)]
pub(crate) struct Thresholds(Vec<Vec<Option<u64>>>);

impl Thresholds {
    /// A number that changes whenever the percentiles of these `wells` do.
    pub fn version_in(&self, wells: Range<usize>) -> u64 {
        fingerprint(self.0.iter().map(|all| &all[wells.clone()]).collect_vec())
    }
}

pub(crate) struct ControlPercentiles<'a> {
    design: &'a Design,
    cache: &'a MetadataCache,
    /// Whether a plate that cannot be read is left to fail by itself, as in a run.
    forgives_plates: bool,
    /// The function that stands for each call so far, by its arguments.
    known: HashMap<[Expr; 2], ScalarUDF>,
    pub thresholds: Thresholds,
}

impl<'a> ControlPercentiles<'a> {
    pub fn new(design: &'a Design, cache: &'a MetadataCache, forgives_plates: bool) -> Self {
        Self { design, cache, forgives_plates, known: HashMap::new(), thresholds: Thresholds::default() }
    }

    /// Replaces each call of `control_percentile` in an expression on the table `cells` by a look-up of its result.
    pub fn fill_in(&mut self, expr: Expr) -> Result<Expr> {
        let replace = |part: Expr| match arguments(&part) {
            Some((value, percent)) => {
                self.call(value, percent, [ident("plate"), ident("well")]).map(Transformed::yes).map_err(to_datafusion)
            }
            None => Ok(Transformed::no(part)),
        };
        Ok(expr.transform_up(replace).map_err(cannot_apply)?.data)
    }

    /// The expression that replaces one call of `control_percentile`. `value` is an expression on the table `cells`,
    /// and `keys` give a row's plate and well.
    pub fn call(&mut self, value: &Expr, percent: &Expr, keys: [Expr; 2]) -> Result<Expr> {
        let arguments = [value.clone(), percent.clone()];
        if !self.known.contains_key(&arguments) {
            let function = self.function(value, percent)?;
            self.known.insert(arguments.clone(), function);
        }
        Ok(self.known[&arguments].call(keys.into()))
    }

    fn function(&mut self, value: &Expr, percent: &Expr) -> Result<ScalarUDF> {
        let design = self.design;
        let screen = &self.design.screen;
        let share = share_of(percent)?;
        let (columns, evaluated) = plan(value, &CellColumns::of(screen))?;
        let of_group = |group: &ControlGroup| {
            let is_sound = |&well: &usize| screen.plates[screen.wells[well].plate].fault.is_none();
            let controls = group.controls.iter().copied().filter(is_sound).collect_vec();
            let version = |&well: &usize| (screen.wells[well].well, columns.version_in(well..well + 1));
            let plates =
                controls.iter().map(|&well| screen.wells[well].plate).dedup().map(|plate| screen.version_of(plate));
            let key = (NAME, value, share.to_bits(), plates.collect_vec(), controls.iter().map(version).collect_vec());
            let found = self.cache.recall(key, || {
                Ok(quantile(values_in(design, &controls, &columns, &*evaluated)?, share).map(f64::to_bits))
            });
            match found {
                Err(error) if self.forgives_plates && !group.is_pooled() && error.kind == ErrorKind::Failed => Ok(None),
                found => found,
            }
        };
        let of_groups: Vec<Option<u64>> = design.groups.par_iter().map(of_group).collect::<Result<_>>()?;
        let of_wells = design.wells.facts.iter().map(|well| of_groups[well.group?]).collect_vec();

        let mut named = PercentilesByWell::new();
        for (plate, wells) in &design.wells.plates {
            let number = |well: usize| Some((design.wells.names.value(well).into(), f64::from_bits(of_wells[well]?)));
            named.insert(plate.clone(), wells.clone().filter_map(number).collect());
        }
        self.thresholds.0.push(of_wells);
        ValueOfWell::function(&named)
    }
}

fn cannot_apply(error: DataFusionError) -> Error {
    from_datafusion(&format!("cannot work out {NAME}"), error)
}

fn share_of(percent: &Expr) -> Result<f64> {
    let number = percent.as_literal().and_then(|typed| f64::try_from(typed.cast_to(&DataType::Float64).ok()?).ok());
    let refusal = || {
        Error::usage(format!("{NAME} takes a percent from 0 to 100, and not {}", percent.human_display()))
            .detail(format!("write it as a plain number, as in {NAME}(intensity, 99)"))
    };
    Ok(number.filter(|number| (0.0..=100.0).contains(number)).ok_or_else(refusal)? / 100.0)
}

/// The columns that `value` reads, and its evaluation on them as a double.
fn plan(value: &Expr, all: &CellColumns) -> Result<(CellColumns, Arc<dyn PhysicalExpr>)> {
    let used = value.column_refs().into_iter().filter_map(|column| all.schema.index_of(&column.name).ok());
    let columns = all.project(&used.sorted().collect_vec())?;
    let schema = DFSchema::try_from(columns.schema.clone()).map_err(cannot_apply)?;
    if !value.get_type(&schema).map_err(cannot_apply)?.is_numeric() {
        return Err(Error::usage(format!("{NAME} takes a number, and {} is none", value.human_display()))
            .detail("give it a measurement of the cells"));
    }
    let evaluated = plain_context(1).state().create_physical_expr(cast(value.clone(), DataType::Float64), &schema);
    Ok((columns, evaluated.map_err(cannot_apply)?))
}

/// Evaluates `value` for the cells of the ascending `wells` that pass the screen's filter. NULLs are left out.
fn values_in(design: &Design, wells: &[usize], columns: &CellColumns, value: &dyn PhysicalExpr) -> Result<Vec<f64>> {
    let screen = &design.screen;
    let mut values = Vec::new();
    let mut is_wanted = vec![false; screen.wells.len()];
    wells.iter().for_each(|&well| is_wanted[well] = true);
    for part in screen.parts_of_wells(&wells.iter().map(|&well| well as u32).collect_vec()) {
        for batch in screen.scan(&part, &columns.in_files())? {
            let batch = batch?;
            let rows = columns.rows(&batch.wells, &batch.columns)?;
            let all = value.evaluate(&rows).and_then(|all| all.into_array(rows.num_rows())).map_err(cannot_apply)?;
            let cells = all.as_primitive::<Float64Type>().iter().zip(batch.kept_wells());
            values.extend(cells.filter_map(|(value, well)| value.filter(|_| well.is_some_and(|well| is_wanted[well]))));
        }
    }
    Ok(values)
}

/// The design of a screen whose expressions call `control_percentile`.
pub(crate) fn design_for(screen: Arc<Screen>, config: &Config) -> Result<Design> {
    config.require_reference().map_err(|error| error.detail(format!("{NAME} needs them")))?;
    Design::new(screen, config, &SqlConditions)
}
