//! What it takes to score cells as outliers outside a run.

use std::sync::Arc;

use cytofusion_core::Result;
use cytofusion_io::Field;
use cytofusion_stats::outliers::NormalScale;
use cytofusion_store::tables::ControlFit;
use futures::{StreamExt, TryStreamExt, stream};

use super::field_check::{Evidence, JudgedFields};
use super::job::Job;
use super::pooled::fit_all_pooled;
use super::probes::Probes;
use super::scope::TaskScope;
use super::unit::Unit;

#[derive(Default)]
pub(crate) struct OutlierScales {
    /// For each control group, the scale of each of the job's features. A group that was not fitted has none.
    pub groups: Vec<Vec<Option<NormalScale>>>,
    pub bad_fields: Vec<Field>,
}

/// Fits the control groups of `plates` to the job's features, which must be the probes: the sample of features that
/// outlier scores use. No plate may fail.
pub(crate) async fn fit_scales(job: &Arc<Job>, plates: &[usize], scope: &TaskScope) -> Result<OutlierScales> {
    let pooled = job.pooled.get_or_try_init(|| fit_all_pooled(job, scope)).await?;
    let of_group = |name: &String| pooled.get(name).map_or(Vec::new(), |fits| fits.iter().map(scale_of).collect());
    let mut scales = OutlierScales {
        groups: job.design.groups.iter().map(|group| of_group(&group.name)).collect(),
        ..OutlierScales::default()
    };

    let units = job.design.screen.units(plates, job.budget.shared_cells());
    let mut units = stream::iter(units).map(|plates| fit_unit(job.clone(), plates, scope)).buffered(job.budget.units);
    while let Some(unit) = units.try_next().await? {
        scales.groups.iter_mut().zip(unit.groups).for_each(|(all, more)| all.extend(more));
        scales.bad_fields.extend(unit.bad_fields);
    }
    Ok(scales)
}

fn scale_of(fit: &ControlFit) -> Option<NormalScale> {
    fit.reference.as_ref()?.scale.clone()
}

async fn fit_unit(job: Arc<Job>, plates: Vec<usize>, scope: &TaskScope) -> Result<OutlierScales> {
    let unit = Unit::open(job.clone(), plates, 0..job.features.len(), job.design.screen.catalog.field_columns(), scope)
        .await??;
    let candidates = Arc::new(JudgedFields::of(&unit));
    let mut all = Evidence::default();
    let for_blocks = candidates.clone();
    let of_fields = Probes::among(job.feature_names()).of_fields;
    let mut blocks = unit.clone().map_blocks((0..job.features.len()).collect(), move |unit, features| {
        let mut evidence = Evidence::default();
        let fits = unit.visit(features, |feature| match of_fields.contains(&feature.number) {
            true => evidence.add(unit, &for_blocks, feature),
            false => Ok(()),
        })?;
        Ok((fits, evidence))
    });
    let mut groups = vec![Vec::new(); job.design.groups.len()];
    while let Some((fits, evidence)) = blocks.try_next().await?.transpose()? {
        fits.into_iter().for_each(|(group, fits)| groups[group].extend(fits.iter().map(scale_of)));
        all.merge(evidence);
    }
    let bad_fields = job
        .resources
        .spawn(move || all.bad_fields(&unit, &candidates).fields().map(|(field, _)| field.clone()).collect())
        .await?;
    Ok(OutlierScales { groups, bad_fields })
}
