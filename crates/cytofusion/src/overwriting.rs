//! Refusing an output that would destroy something.

use std::path::{Path, PathBuf};

use cytofusion_analysis::stages::table_names;
use cytofusion_core::{Config, Error, Input, Result};
use cytofusion_io::is_among_cells;
use cytofusion_store::{has_results, is_reserved};

/// Refuses a `path`, given with `flag`, that is an input of `config`, one of `other_inputs`, or a place that some
/// results keep for themselves. A file of the user's own beside the results' tables is allowed.
pub fn check_output(flag: &str, path: &Path, config: &Config, other_inputs: &[PathBuf]) -> Result<()> {
    let target = resolved(path);
    let platemap = config.platemap.iter().filter_map(Input::as_path);
    let mut inputs = platemap.chain(config.rules.iter().chain(other_inputs).map(PathBuf::as_path));
    if is_among_cells(path, &config.cells) || inputs.any(|input| resolved(input) == target) {
        return Err(Error::usage(format!("{flag} {} would replace an input", path.display())).detail("name a new file"));
    }

    let out = config.out.as_deref().map(resolved);
    for entry in target.ancestors() {
        let (Some(folder), Some(name)) = (entry.parent(), entry.file_name()) else { continue };
        // Some file systems ignore letter case.
        let name = name.to_string_lossy().to_lowercase();
        let is_ours = is_reserved(&name) || table_names().contains(&name.as_str());
        if is_ours && (out.as_deref() == Some(folder) || has_results(folder)) {
            return Err(Error::usage(format!(
                "{flag} {} is a place that the results keep for themselves",
                path.display()
            ))
            .detail("name a new file, outside the tables' folders"));
        }
    }
    Ok(())
}

/// One name for `path`, whether or not it exists yet: links are followed as far as there is something there.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let resolve = |existing: &Path| Some(existing.canonicalize().ok()?.join(path.strip_prefix(existing).ok()?));
    let whole = path.ancestors().find_map(resolve);
    whole.unwrap_or(path)
}
