//! The columns of `--derive` and `--gate`, as expressions on the table `cells`.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, Schema};
use cytofusion_analysis::curves::PHENOTYPE;
use cytofusion_analysis::phenotypes::Model;
use cytofusion_analysis::readouts::CELLS;
use cytofusion_core::{Config, Error, Result};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::DataFusionError;
use datafusion::logical_expr::{Expr, ExprSchemable, cast, ident, lit, when};
use itertools::Itertools;

use super::class_of::class_of;
use super::control_percentiles::ControlPercentiles;
use super::predicate::Predicate;

#[derive(Clone)]
pub(crate) struct Formula {
    pub name: String,
    /// The formula's expression. It gives a double that is finite or NULL, or for a gate a truth value.
    pub expr: Expr,
    pub is_gate: bool,
    /// The flag and its text, for messages.
    pub label: String,
}

/// The names that a formula may use, and what some of them stand for.
struct Names {
    fields: Vec<Field>,
    meanings: HashMap<String, Expr>,
}

impl Formula {
    /// The derived columns and then the gates of `config`. Each may use the columns of `cells`, the formulas before it,
    /// and each model's name for its class; with one model, also `class`.
    pub fn all(config: &Config, cells: &Schema, models: &[Model]) -> Result<Vec<Self>> {
        Self::each(config, cells, models).into_iter().collect()
    }

    /// Like [`Self::all`], but with an outcome for each formula. A refused formula fails only itself and the formulas
    /// that use it.
    pub fn each(config: &Config, cells: &Schema, models: &[Model]) -> Vec<Result<Self>> {
        let typed = config
            .derive
            .iter()
            .map(|text| ("--derive", text))
            .chain(config.gate.iter().map(|text| ("--gate", text)))
            .collect_vec();
        if typed.is_empty() {
            return Vec::new();
        }
        let mut names = Names::of(cells);
        let models = models.iter().unique_by(|model| &model.name).collect_vec();
        for model in &models {
            // A stored model may be of other cells, which matters only if a formula names it.
            let Ok(class) = class_of(model, cells) else { continue };
            for name in [model.name.as_str()].into_iter().chain((models.len() == 1).then_some("class")) {
                names.add(name, DataType::Utf8, class.clone());
            }
        }
        let mut taken = cells.fields().iter().map(|field| field.name().clone()).collect_vec();
        taken.extend([CELLS, PHENOTYPE].map(String::from));
        let define = |(flag, text): (&'static str, &String)| {
            let formula = Self::parse(flag, text, &names)?;
            if taken.iter().any(|name| name.eq_ignore_ascii_case(&formula.name)) {
                return Err(
                    Error::usage(format!("{flag} \"{text}\" has a name that is taken")).detail("give it another name")
                );
            }
            let data_type = if formula.is_gate { DataType::Boolean } else { DataType::Float64 };
            names.add(&formula.name, data_type, formula.expr.clone());
            taken.push(formula.name.clone());
            Ok(formula)
        };
        typed.into_iter().map(define).collect()
    }

    /// The `formulas` with their calls of `control_percentile` worked out.
    pub fn filled_in(formulas: Vec<Self>, percentiles: &mut ControlPercentiles) -> Result<Vec<Self>> {
        formulas.into_iter().map(|formula| Ok(Self { expr: percentiles.fill_in(formula.expr)?, ..formula })).collect()
    }

    fn parse(flag: &'static str, text: &str, names: &Names) -> Result<Self> {
        let is_gate = flag == "--gate";
        let is_named = |(name, sql): &(&str, &str)| {
            !name.trim().is_empty() && !name.contains(['"', '\'']) && !sql.starts_with(':')
        };
        let (name, sql) = text.split_once(':').filter(is_named).ok_or_else(|| {
            let example = if is_gate { "infected: area > 5" } else { "ratio: a / b" };
            Error::usage(format!("{flag} \"{text}\" has no name"))
                .detail(format!("put a name and a colon first, as in \"{example}\""))
        })?;
        let typed = Predicate::parse(flag, sql.trim())?;
        let schema = Schema::new(names.fields.clone());
        let (columns, expr) = typed.resolve(&schema, "the cells or the plate map")?;
        let plan = || {
            let data_type = expr.get_type(&DFSchema::try_from(schema.project(&columns)?)?)?;
            let spell_out = |expr: Expr| {
                let meaning = expr.try_as_col().and_then(|column| names.meanings.get(&column.name));
                Ok(meaning.map_or(Transformed::no(expr.clone()), |meaning| Transformed::yes(meaning.clone())))
            };
            let expr = expr.transform_up(spell_out)?.data;
            match data_type {
                DataType::Boolean if is_gate => Ok(expr),
                _ if data_type.is_numeric() && !is_gate => {
                    // A division by zero is a missing value, as it is in a measurement. NaN sorts above every number.
                    let number = cast(expr, DataType::Float64);
                    when(number.clone().between(lit(f64::MIN), lit(f64::MAX)), number).end()
                }
                other => Err(DataFusionError::Plan(format!(
                    "it gives {other}; --derive takes a number, and --gate a condition"
                ))),
            }
        };
        Ok(Self {
            name: name.trim().into(),
            expr: plan().map_err(|error| typed.refuse(&error))?,
            is_gate,
            label: typed.label,
        })
    }
}

impl Names {
    /// The names of the columns of `cells`. Integers are cast to doubles, so that the ratio of two counts is not
    /// rounded down.
    fn of(cells: &Schema) -> Self {
        let mut names = Self { fields: Vec::new(), meanings: HashMap::new() };
        for field in cells.fields() {
            let is_count = field.data_type().is_integer();
            names.fields.push(Field::new(
                field.name(),
                if is_count { DataType::Float64 } else { field.data_type().clone() },
                true,
            ));
            names
                .meanings
                .extend(is_count.then(|| (field.name().clone(), cast(ident(field.name()), DataType::Float64))));
        }
        names
    }

    /// Makes `name` stand for `meaning`, unless the name is taken already.
    fn add(&mut self, name: &str, data_type: DataType, meaning: Expr) {
        if self.fields.iter().all(|field| field.name() != name) {
            self.fields.push(Field::new(name, data_type, true));
            self.meanings.insert(name.into(), meaning);
        }
    }
}
