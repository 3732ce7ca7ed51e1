//! What the dialect must know of a value besides its type. It is carried from the tables up through the plan, so that
//! an expression means the same in a subquery, a view or a union as where it was written.

use arrow::datatypes::{DataType, Field};
use cytofusion_store::tables::WELLS;
use datafusion::common::{Column, DFSchema, DFSchemaRef};
use datafusion::datasource::listing::ListingTable;
use datafusion::datasource::{MemTable, source_as_provider};
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{Cast, Distinct, Expr, ExprSchemable, LogicalPlan, TableScan, TryCast};

use super::kernels::Kernel;

/// How PostgreSQL would hold a number. An expression has the greatest kind of its operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Number {
    /// An integer, or any value that is not a number.
    #[default]
    Integer,
    /// A sum of 64-bit integers, which is a `numeric` in PostgreSQL and an integer in DataFusion.
    WideSum,
    /// A `numeric`, such as `2.5` or the mean of integers. DataFusion holds it as a double, unless it was cast to a
    /// decimal.
    Numeric,
    Float,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum WellSpelling {
    #[default]
    No,
    /// Wells that are spelled `A01`.
    Usual,
    /// The column `well` of a user's own table.
    AnySpelling,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Meaning {
    pub number: Number,
    pub wells: WellSpelling,
}

impl Meaning {
    fn of_field(field: &Field, wells: WellSpelling) -> Self {
        let wells = if field.name() == "well" { wells } else { WellSpelling::No };
        Self { number: Number::of_type(field.data_type()), wells }
    }

    fn or(self, other: Self) -> Self {
        Self { number: self.number.max(other.number), wells: self.wells.max(other.wells) }
    }
}

impl Number {
    fn of_type(data_type: &DataType) -> Self {
        match data_type {
            _ if data_type.is_floating() => Self::Float,
            _ if data_type.is_decimal() => Self::Numeric,
            _ => Self::Integer,
        }
    }
}

/// The columns that the expressions of one node can name.
pub(super) struct Scope<'a> {
    pub schema: DFSchema,
    inputs: Vec<(DFSchemaRef, Vec<Meaning>)>,
    /// The scope of the enclosing query, if this is the scope of a subquery.
    outer: Option<&'a Scope<'a>>,
}

impl<'a> Scope<'a> {
    pub fn within(outer: Option<&'a Self>) -> Self {
        Self { schema: DFSchema::empty(), inputs: Vec::new(), outer }
    }

    /// The scope of an expression on one of the screen's tables.
    pub fn of_table(schema: &DFSchema) -> Self {
        Self { schema: schema.clone(), inputs: Vec::new(), outer: None }
    }

    pub fn add_input(&mut self, input: &LogicalPlan, columns: Vec<Meaning>) {
        match self.inputs.is_empty() {
            true => self.schema = DFSchema::clone(input.schema()),
            false => self.schema.merge(input.schema()),
        }
        self.inputs.push((input.schema().clone(), columns));
    }

    pub fn type_of(&self, expr: &Expr) -> DataType {
        expr.get_type(&self.schema).unwrap_or(DataType::Null)
    }

    /// The field and the meaning of a column of some query around this one.
    pub fn outer_column(&self, column: &Column) -> Option<(&Field, Meaning)> {
        std::iter::successors(self.outer, |scope| scope.outer).find_map(|scope| scope.column(column))
    }

    fn column(&self, column: &Column) -> Option<(&Field, Meaning)> {
        let in_input = self.inputs.iter().find_map(|(schema, meanings)| {
            let place = schema.maybe_index_of_column(column)?;
            Some((&**schema.field(place), meanings[place]))
        });
        in_input.or_else(|| {
            let field = self.schema.field(self.schema.maybe_index_of_column(column)?);
            Some((&**field, Meaning::of_field(field, WellSpelling::Usual)))
        })
    }

    pub fn number(&self, expr: &Expr) -> Number {
        self.meaning(expr).number
    }

    pub fn meaning(&self, expr: &Expr) -> Meaning {
        let of_all = |values: &mut dyn Iterator<Item = &Expr>| {
            values.map(|value| self.meaning(value)).fold(Meaning::default(), Meaning::or)
        };
        let only = |number: Number| Meaning { number, wells: WellSpelling::No };
        match expr {
            Expr::Column(column) => self.column(column).map(|(_, meaning)| meaning).unwrap_or_default(),
            Expr::OuterReferenceColumn(field, column) => self
                .outer_column(column)
                .map_or(Meaning::of_field(field, WellSpelling::AnySpelling), |(_, meaning)| meaning),
            Expr::ScalarSubquery(query) => self.of_subquery(&query.subquery).first().copied().unwrap_or_default(),
            Expr::Literal(value, _) => only(Number::of_type(&value.data_type()).min(Number::Numeric)),
            Expr::Alias(alias) => self.meaning(&alias.expr),
            Expr::Negative(value) => self.meaning(value),
            Expr::Cast(Cast { expr: value, field }) | Expr::TryCast(TryCast { expr: value, field }) => {
                let wells = if field.data_type().is_string() { self.meaning(value).wells } else { WellSpelling::No };
                Meaning { number: Number::of_type(field.data_type()), wells }
            }
            Expr::Case(case) => {
                of_all(&mut case.when_then_expr.iter().map(|(_, value)| &**value).chain(case.else_expr.as_deref()))
            }
            Expr::BinaryExpr(sum) if sum.op.is_numerical_operators() => {
                only(self.number(&sum.left).max(self.number(&sum.right)))
            }
            Expr::ScalarFunction(call) if call.func.inner().downcast_ref() == Some(&Kernel::RoundDecimal) => {
                only(Number::Numeric)
            }
            Expr::ScalarFunction(call) => self.of_call(expr, call.name(), &call.args),
            Expr::AggregateFunction(call) => self.of_call(expr, call.func.name(), &call.params.args),
            Expr::WindowFunction(call) => self.of_call(expr, call.fun.name(), &call.params.args),
            _ => only(Number::of_type(&self.type_of(expr))),
        }
    }

    fn of_call(&self, call: &Expr, name: &str, arguments: &[Expr]) -> Meaning {
        /// The functions that return one of their arguments' values.
        const CHOOSING: [&str; 11] = [
            "coalesce",
            "first_value",
            "greatest",
            "lag",
            "last_value",
            "lead",
            "least",
            "max",
            "min",
            "nth_value",
            "nullif",
        ];
        /// The aggregates that give a `numeric` for integers.
        const EXACT: [&str; 5] = ["avg", "stddev", "stddev_pop", "var", "var_pop"];
        /// The functions that give a `numeric` for a `numeric`, and a double for an integer.
        const FOR_BOTH: [&str; 10] = ["ceil", "exp", "floor", "ln", "log", "power", "round", "signum", "sqrt", "trunc"];
        let of_arguments = || arguments.iter().map(|value| self.meaning(value)).fold(Meaning::default(), Meaning::or);
        let is_wide =
            |value: &Expr| matches!(self.type_of(value), DataType::Int64 | DataType::UInt32 | DataType::UInt64);
        let number = match name {
            _ if CHOOSING.contains(&name) => return of_arguments(),
            "sum" if arguments.iter().all(is_wide) => of_arguments().number.max(Number::WideSum),
            "sum" | "abs" => of_arguments().number,
            _ if Kernel::is_arithmetic(name) => of_arguments().number,
            _ if EXACT.contains(&name) => of_arguments().number.max(Number::Numeric),
            _ if FOR_BOTH.contains(&name) && matches!(of_arguments().number, Number::WideSum | Number::Numeric) => {
                Number::Numeric
            }
            _ => Number::of_type(&self.type_of(call)),
        };
        Meaning { number, wells: WellSpelling::No }
    }

    fn of_subquery(&self, plan: &LogicalPlan) -> Vec<Meaning> {
        let mut scope = Scope::within(Some(self));
        plan.inputs().into_iter().for_each(|input| scope.add_input(input, self.of_subquery(input)));
        scope.columns_of(plan)
    }

    /// The meaning of each column of the `node` whose scope this is.
    pub fn columns_of(&self, node: &LogicalPlan) -> Vec<Meaning> {
        let fields = node.schema().fields();
        let of_each = |values: &[Expr]| values.iter().map(|value| self.meaning(value)).collect::<Vec<_>>();
        let of_fields = |wells: WellSpelling| fields.iter().map(|field| Meaning::of_field(field, wells)).collect();
        let side_by_side = |rows: &mut dyn Iterator<Item = Vec<Meaning>>| {
            rows.reduce(|a, b| a.into_iter().zip(b).map(|(a, b)| a.or(b)).collect()).unwrap_or_default()
        };
        let mut of_inputs = self.inputs.iter().map(|(_, meanings)| meanings.clone());
        let mut columns: Vec<Meaning> = match node {
            LogicalPlan::TableScan(scan) => {
                of_fields(if is_users_own(scan) { WellSpelling::AnySpelling } else { WellSpelling::Usual })
            }
            LogicalPlan::Projection(projection) => of_each(&projection.expr),
            LogicalPlan::Distinct(Distinct::On(distinct)) => of_each(&distinct.select_expr),
            LogicalPlan::Aggregate(groups) => {
                let keys = grouping_set_to_exprlist(&groups.group_expr).unwrap_or_default();
                let mut columns: Vec<Meaning> = keys.into_iter().map(|key| self.meaning(key)).collect();
                // Grouping sets add a column that tells them apart.
                columns.resize(fields.len() - groups.aggr_expr.len(), Meaning::default());
                [columns, of_each(&groups.aggr_expr)].concat()
            }
            LogicalPlan::Window(window) => of_inputs.chain([of_each(&window.window_expr)]).flatten().collect(),
            LogicalPlan::Union(_) | LogicalPlan::RecursiveQuery(_) => side_by_side(&mut of_inputs),
            LogicalPlan::Values(rows) => side_by_side(
                &mut rows.values.iter().map(|row| row.iter().map(|value| self.as_written(value)).collect()),
            ),
            LogicalPlan::SubqueryAlias(_) => of_inputs.flatten().collect(),
            _ => self.passed_on(node),
        };
        columns.resize(fields.len(), Meaning::default());
        for (meaning, field) in columns.iter_mut().zip(fields).filter(|(meaning, _)| meaning.wells == WellSpelling::No)
        {
            meaning.wells = Meaning::of_field(field, WellSpelling::AnySpelling).wells;
        }
        columns
    }

    /// What a `value` of `VALUES` meant before the planner cast every row to the columns' types.
    fn as_written(&self, value: &Expr) -> Meaning {
        match value {
            Expr::Cast(cast)
                if cast.expr.as_literal().is_some_and(|own| own.data_type().is_integer() || own.is_null()) =>
            {
                self.meaning(&cast.expr)
            }
            _ => self.meaning(value),
        }
    }

    /// The meanings of the columns of a `node` that computes none, such as a filter or a join.
    fn passed_on(&self, node: &LogicalPlan) -> Vec<Meaning> {
        if let [(schema, meanings)] = &self.inputs[..]
            && schema == node.schema()
        {
            return meanings.clone();
        }
        let columns = node.schema().columns().into_iter().zip(node.schema().fields());
        let meanings = columns.map(|(column, field)| match self.column(&column) {
            Some((own, meaning)) if own.data_type() == field.data_type() => meaning,
            _ => Meaning::of_field(field, WellSpelling::AnySpelling),
        });
        meanings.collect()
    }
}

fn is_users_own(scan: &TableScan) -> bool {
    let is_stored =
        source_as_provider(&scan.source).is_ok_and(|table| table.is::<MemTable>() || table.is::<ListingTable>());
    is_stored && scan.table_name.table() != WELLS
}
