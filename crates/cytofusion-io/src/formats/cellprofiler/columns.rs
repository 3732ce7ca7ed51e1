//! Which columns of an export the cells get, and under which names.

use std::collections::BTreeMap;
use std::hash::Hasher;

use arrow::array::Array;
use cytofusion_core::Result;
use itertools::Itertools;
use twox_hash::XxHash64;

use super::join::{Relative, images_without_wells};
use super::object_set::{IMAGE_NUMBER, OBJECT_NUMBER, TABLE_NUMBER, strip_prefix};
use crate::columns::{Kind, Role, as_text};
use crate::formats::context::FormatContext;
use crate::formats::layout::JoinedColumn;
use crate::formats::spooled::view::JoinedTable;

/// What is kept of an image besides its metadata. The rest is mostly means of the objects' measurements.
const OF_IMAGES: [&str; 9] =
    ["FileName_", "PathName_", "URL_", "Series_", "Frame_", "Channel_", "Count_", "Group_", "ImageQuality_"];

fn without_image(name: &str) -> &str {
    strip_prefix(name, "Image_").unwrap_or(name)
}

fn is_metadata(name: &str) -> bool {
    strip_prefix(without_image(name), "Metadata_").is_some()
}

/// The name of a column that says where a cell is or describes its image.
fn image_column(name: &str, role: Role) -> Option<String> {
    let key = [TABLE_NUMBER, IMAGE_NUMBER].into_iter().find(|key| name.eq_ignore_ascii_case(key));
    let is_kept = OF_IMAGES.iter().any(|start| strip_prefix(without_image(name), start).is_some());
    (key.map(String::from))
        .or_else(|| (is_metadata(name) || role == Role::Key).then(|| name.into()))
        .or_else(|| is_kept.then(|| format!("Image_{}", without_image(name))))
}

/// The name and origin of each of the cells' columns.
///
/// Origins number `objects` first, then the image. `all_names` also names the objects that were left out.
pub(crate) fn choose(
    objects: &[Relative],
    all_names: &[&str],
    image: Option<&JoinedTable>,
    context: &FormatContext,
) -> Vec<(String, JoinedColumn)> {
    fn described<'a>(
        member: &'a JoinedTable,
        context: &FormatContext,
    ) -> impl Iterator<Item = (usize, (&'a str, Role))> + use<'a> {
        let header = &member.table.header;
        header.names().zip(header.meanings(&context.inputs.keys).roles.iter().copied()).enumerate()
    }
    let mut columns = Vec::new();
    // Object tables may repeat the image's metadata, and without an image table are all there is of it.
    let image_member = image.map(|image| (objects.len(), image));
    let cells_member = objects.first().map(|cells| (0, &cells.member));
    for (member, table) in image_member.into_iter().chain(cells_member) {
        for (column, (name, role)) in described(table, context) {
            let is_annotation = member == objects.len() && role == Role::Metadata;
            let name = image_column(name, role).or_else(|| is_annotation.then(|| name.into()));
            columns.extend(name.map(|name| (name, JoinedColumn::Column { member, column })));
        }
    }
    let number = objects.first().and_then(|cells| cells.number);
    columns.extend(number.map(|column| (OBJECT_NUMBER.into(), JoinedColumn::Column { member: 0, column })));

    for (member, object) in objects.iter().enumerate() {
        for (column, (name, role)) in described(&object.member, context) {
            let starts_with = |owner: &&&str| strip_prefix(name, owner).is_some_and(|rest| rest.starts_with('_'));
            let name = match all_names.iter().filter(starts_with).max_by_key(|owner| owner.len()) {
                Some(owner) if object.shares_table && *owner != object.name => continue,
                _ if image_column(name, role).is_some() => continue,
                _ if name.eq_ignore_ascii_case(OBJECT_NUMBER) && (member == 0 || object.shares_table) => continue,
                None if object.shares_table && member > 0 => continue,
                _ if object.shares_table || starts_with(&&object.name.as_str()) => name.into(),
                _ => format!("{}_{name}", object.name),
            };
            columns.push((name, JoinedColumn::Column { member, column }));
        }
    }
    let identity = |name: &str| if is_metadata(name) { without_image(name) } else { name }.to_lowercase();
    columns.into_iter().unique_by(|(name, _)| identity(name)).collect()
}

/// A constant `TableNumber` column, if no other column tells the export's sites from those of other exports.
///
/// Sites that were analysed one by one all number their image 1. The value is a hash of the images' file names,
/// or failing that of some measurements, so a copy of the export has the same one.
pub(crate) fn table_number(
    objects: &[Relative],
    image: Option<&JoinedTable>,
    columns: &[(String, JoinedColumn)],
    context: &FormatContext,
) -> Result<Vec<(String, String)>> {
    if columns.iter().any(|(name, _)| name == TABLE_NUMBER || (is_metadata(name) && Kind::of(name) == Kind::Site)) {
        return Ok(Vec::new());
    }
    let files = image.into_iter().flat_map(|image| {
        let is_file =
            |name: &str| OF_IMAGES[..2].iter().any(|start| strip_prefix(without_image(name), start).is_some());
        image.table.header.names().positions(is_file).map(move |column| (&image.table, column))
    });
    let measurements = objects.iter().flat_map(|object| {
        let roles = &object.member.table.header.meanings(&context.inputs.keys).roles;
        roles.iter().positions(|&role| role == Role::Feature).take(2).map(|column| (&object.member.table, column))
    });
    let mut hashed = files.collect_vec();
    if hashed.is_empty() {
        hashed.extend(measurements);
    }
    let mut hasher = XxHash64::with_seed(0);
    for (table, column) in hashed {
        hasher.write(as_text(&table.whole_column(column)?)?.value_data());
    }
    Ok(vec![(TABLE_NUMBER.into(), format!("{:016x}", hasher.finish()))])
}

/// The metadata of each image that has no cells, so that a well in which every cell died is still a well.
///
/// An image whose `counts` say that it has cells is not empty: its cells are missing from the export.
pub(crate) fn images_without_cells(
    image: &JoinedTable,
    counts: &[f64],
    context: &FormatContext,
) -> Result<Vec<BTreeMap<String, String>>> {
    let mut is_empty =
        (0..image.table.rows).map(|row| !counts.get(row).is_some_and(|&count| count > 0.0)).collect_vec();
    images_without_wells(&image.table, context)?.into_iter().for_each(|row| is_empty[row] = false);
    image.rows.iter().flat_map(|rows| rows.values()).for_each(|&row| is_empty[row as usize] = false);
    let mut empty = is_empty.into_iter().positions(|is_empty| is_empty).map(|row| (row, BTreeMap::new())).collect_vec();
    let header = &image.table.header;
    for (column, (name, &role)) in header.names().zip(&header.meanings(&context.inputs.keys).roles).enumerate() {
        let is_well_from = |name: &String| {
            context.inputs.config.well_from.as_ref().is_some_and(|from| from.eq_ignore_ascii_case(name))
        };
        let is_fact = is_metadata(name) || matches!(role, Role::Key | Role::Metadata);
        let name = image_column(name, role).filter(is_well_from).or(is_fact.then(|| name.into()));
        if let Some(name) = name.filter(|_| !empty.is_empty()) {
            let values = as_text(&image.table.whole_column(column)?)?;
            for (row, facts) in empty.iter_mut().filter(|(row, _)| values.is_valid(*row)) {
                facts.insert(name.clone(), values.value(*row).to_owned());
            }
        }
    }
    Ok(empty.into_iter().map(|(_, facts)| facts).collect())
}
