//! What the page can ask for. It knows cells only by the numbers that it has been given, so it can
//! name no file.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cytofusion_analysis::phenotypes::{Cell, CellLocation, Drawn, Wanted};
use cytofusion_core::{Error, Result};
use cytofusion_images::Images;
use cytofusion_io::CellId;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::label_store::OutsideEdit;
use crate::session::LabelSession;

const MAX_DRAWN: usize = 200;

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub(crate) enum PageRequest {
    Start,
    AddClass { class: String },
    RenameClass { from: String, to: String },
    RemoveClass { class: String, into: Option<String> },
    Settle { edit: OutsideEdit, restores: bool },
    Skip { cell: usize },
    Display { display: Value },
    Label { cell: usize, class: Option<String>, was: Option<String> },
    Unusual { count: usize, hit: Option<usize> },
    Train,
    Draw { count: usize, predicted: Option<String>, uncertain: bool },
    Score { class: String },
    Well { well: usize },
}

pub(crate) struct Api {
    session: Mutex<LabelSession>,
    /// The cells that the page knows, with a lock of their own so that pictures load during training or scoring.
    shown: Mutex<Shown>,
    images: Images,
}

#[derive(Default)]
struct Shown {
    cells: Vec<(Cell, CellLocation)>,
    numbers: HashMap<CellId, usize>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Api {
    pub fn new(session: LabelSession, images: Images) -> Self {
        Self { session: Mutex::new(session), shown: Mutex::default(), images }
    }

    pub fn answer(&self, call: PageRequest) -> Result<Value> {
        let mut session = locked(&self.session);
        session.refresh()?;
        Ok(match call {
            PageRequest::Start => {
                let labelled = session.label_store.labels().map(|(cell, _)| (cell, None)).collect_vec();
                let cells = self.show(&session, &labelled)?;
                json!({
                    "classes": session.memory.classes,
                    "display": session.memory.display,
                    "channels": self.images.channels,
                    "labelled": cells,
                    "model": session.describe_model(),
                    "hits": session.finder.hits.iter().map(|hit| &hit.name).collect_vec(),
                    "revision": session.revision,
                    "lost": {
                        "removed": session.label_store.lost(OutsideEdit::Removed).len(),
                        "changed": session.label_store.lost(OutsideEdit::Changed).len(),
                        "unmatched": session.label_store.unmatched(),
                    },
                })
            }
            PageRequest::AddClass { class } => session.add_class(&class).map(|()| Value::Null)?,
            PageRequest::RenameClass { from, to } => session.rename_class(&from, &to).map(|()| Value::Null)?,
            PageRequest::RemoveClass { class, into } => {
                session.remove_class(&class, into.as_deref()).map(|()| Value::Null)?
            }
            PageRequest::Settle { edit, restores } => session.settle(edit, restores).map(|()| Value::Null)?,
            PageRequest::Skip { cell } => session.skip(self.cell(cell)?.0).map(|()| Value::Null)?,
            PageRequest::Display { display } => session.set_display(display).map(|()| Value::Null)?,
            PageRequest::Label { cell, class, was } => {
                let is_saved = session.label(self.cell(cell)?.0, class.as_deref(), was.as_deref())?;
                json!({"isSaved": is_saved, "revision": session.revision})
            }
            PageRequest::Unusual { count, hit } => {
                self.show(&session, &session.draw_unusual(hit, count.min(MAX_DRAWN))?)?.into()
            }
            PageRequest::Train => session.train().map(|()| session.describe_model())?,
            PageRequest::Draw { count, predicted, uncertain } => {
                let wanted =
                    predicted.map_or(if uncertain { Wanted::Uncertain } else { Wanted::Any }, Wanted::Predicted);
                let drawn = session.draw(wanted, count.min(MAX_DRAWN))?;
                self.show(&session, &drawn)?.into()
            }
            PageRequest::Score { class } => session.top_wells(&class)?,
            PageRequest::Well { well } => self.show(&session, &session.cells_of(well)?)?.into(),
        })
    }

    /// The pixels of a cell's thumbnail, or of its whole image. `place` is the cell's number, and then for a thumbnail
    /// its width: `17/96`.
    pub fn pixels(&self, place: &str, is_whole: bool) -> Result<Vec<u8>> {
        let mut numbers = place.split('/').map(|number| number.parse().unwrap_or(usize::MAX));
        let (_, location) = self.cell(numbers.next().unwrap_or(usize::MAX))?;
        Ok(self
            .images
            .pixels(&location, numbers.next().filter(|_| !is_whole))?
            .into_iter()
            .flat_map(u16::to_le_bytes)
            .collect())
    }

    fn cell(&self, number: usize) -> Result<(Cell, CellLocation)> {
        locked(&self.shown)
            .cells
            .get(number)
            .cloned()
            .ok_or_else(|| Error::usage("there is no such cell").detail("load the page again"))
    }

    /// Numbers the cells, and describes them in the order given.
    fn show(&self, session: &LabelSession, cells: &[Drawn]) -> Result<Vec<Value>> {
        let is_new = |cell: &Cell| !locked(&self.shown).numbers.contains_key(&cell.id);
        let new = cells.iter().map(|(cell, _)| *cell).filter(is_new).sorted().collect_vec();
        let locations = session.cells.locations(&new)?;
        let shown = &mut *locked(&self.shown);
        for (cell, location) in new.into_iter().zip(locations) {
            shown.numbers.insert(cell.id, shown.cells.len());
            shown.cells.push((cell, location));
        }
        let labels: HashMap<CellId, &str> =
            session.label_store.labels().map(|(cell, class)| (cell.id, class)).collect();
        let describe = |(cell, prediction): &Drawn| {
            let number = shown.numbers[&cell.id];
            let location = &shown.cells[number].1;
            json!({
                "id": number,
                "well": cell.well,
                "wellName": session.cells.screen.well_name(cell.well),
                "image": self.images.name(location),
                "centre": location.centre,
                "predicted": prediction.and_then(|(class, _)| session.class_name(class)),
                "label": labels.get(&cell.id).and_then(|class| session.class(class)),
            })
        };
        Ok(cells.iter().map(describe).collect())
    }
}
