//! The test for cell loss, by which treatments are called toxic.

use cytofusion_stats::hits::{Baselines, CellCount, CellCounts, Imaging, TestedWell, WellRole};

/// One plate with 12 controls of about 900 cells in nine fields, and then the samples.
fn test_samples(samples: &[Imaging]) -> Vec<Option<CellCount>> {
    let controls = (0..12).map(|control| Imaging { cells: 845 + 10 * control, fields: 9 });
    let well = |(index, imaging): (usize, Imaging)| TestedWell {
        plate: 0,
        row: 1 + index as u8 / 24,
        column: 1 + index as u8 % 24,
        group: 0,
        role: if index < 12 { WellRole::Control } else { WellRole::Sample },
        treatment: index.checked_sub(12),
        family: index,
        dose: 0,
        // As if `--where` had dropped them all.
        cells: 0,
        outlier_counts: Vec::new(),
        imaging,
    };
    let wells: Vec<TestedWell> = controls.chain(samples.iter().copied()).enumerate().map(well).collect();
    let counts = CellCounts::fit(&wells, Baselines::Both);
    wells[12..].iter().map(|well| counts.test(std::iter::once(well))).collect()
}

fn is_toxic(count: Option<CellCount>) -> bool {
    count.is_some_and(|count| count.is_mostly_depleted && count.p_value.unwrap() < 1e-4)
}

#[test]
fn toxicity_is_cells_per_imaged_field() {
    let found = test_samples(&[(200, 2), (200, 9), (0, 9), (0, 0)].map(|(cells, fields)| Imaging { cells, fields }));
    assert_eq!(found.iter().map(|&count| is_toxic(count)).collect::<Vec<_>>(), [false, true, true, false]);
    assert_eq!(
        found.iter().map(|count| count.map(|count| (count.relative * 9.0).round())).collect::<Vec<_>>(),
        [Some(9.0), Some(2.0), Some(0.0), None]
    );
}

#[test]
fn a_library_that_is_sparser_throughout_is_not_toxic() {
    let mut samples = vec![Imaging { cells: 400, fields: 9 }; 40];
    samples.push(Imaging { cells: 60, fields: 9 });
    let toxic: Vec<bool> = test_samples(&samples).into_iter().map(is_toxic).collect();
    assert_eq!(toxic, [vec![false; 40], vec![true]].concat());
}

#[test]
fn an_export_that_ends_within_a_field_is_not_toxic() {
    let found = test_samples(&[(20, 1), (110, 2), (45, 3), (5, 4)].map(|(cells, fields)| Imaging { cells, fields }));
    assert_eq!(found.into_iter().map(is_toxic).collect::<Vec<_>>(), [false, false, true, true]);
}
