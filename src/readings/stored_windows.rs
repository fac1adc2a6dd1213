//! The windows that all streams stored before a restart, arranged once so that each stream looks only at its metrics.

use std::collections::BTreeMap;

use super::pieces::{SavedSeries, SavedSlot, WindowKey, WindowPiece};
use crate::metrics::{Labels, Name, OrderedMap};

#[derive(Debug, Default)]
pub struct StoredWindows {
    by_metric: BTreeMap<Name, Vec<StoredChain>>,
    /// By the stream that wrote them, also those of chains that lack a piece.
    keys: BTreeMap<Name, Vec<WindowKey>>,
}

/// A chain that lacks no piece.
#[derive(Debug)]
pub(super) struct StoredChain {
    /// The stream that wrote it.
    pub writer: Name,
    pub slot: SavedSlot,
    pieces: Vec<WindowPiece>,
}

impl StoredWindows {
    pub fn keys_of(&self, stream: &Name) -> impl Iterator<Item = WindowKey> {
        self.keys.get(stream).into_iter().flatten().copied()
    }

    pub(super) fn of_metric(&self, metric: &Name) -> &[StoredChain] {
        self.by_metric.get(metric).map_or(&[], Vec::as_slice)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &StoredChain> {
        self.by_metric.values().flatten()
    }
}

/// Each piece comes with the stream that wrote it.
impl FromIterator<(Name, WindowKey, WindowPiece)> for StoredWindows {
    fn from_iter<I: IntoIterator<Item = (Name, WindowKey, WindowPiece)>>(pieces: I) -> StoredWindows {
        let mut windows = StoredWindows::default();
        let mut chains = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (writer, key, piece) in pieces {
            windows.keys.entry(writer.clone()).or_default().push(key);
            chains.entry((writer, key.chain)).or_default().insert(key.number, piece);
        }
        for chain in chains.into_iter().filter_map(|((writer, _), pieces)| StoredChain::new(writer, pieces)) {
            windows.by_metric.entry(chain.slot.metric.clone()).or_default().push(chain);
        }
        windows
    }
}

impl StoredChain {
    /// The pieces are by their numbers.
    fn new(writer: Name, mut pieces: BTreeMap<u64, WindowPiece>) -> Option<StoredChain> {
        let slot = pieces.last_key_value()?.1.slot.clone();
        let pieces = (slot.first..=slot.last).map(|number| pieces.remove(&number)).collect::<Option<_>>()?;
        Some(StoredChain { writer, slot, pieces })
    }

    /// Each series, from the last piece that has it whole. One that is whole in none had been let go.
    pub fn series(&self) -> OrderedMap<&Labels, Vec<&SavedSeries>> {
        let mut all = OrderedMap::<_, Vec<_>>::default();
        for series in self.pieces.iter().flat_map(|piece| &piece.series) {
            if series.unchanged_until.is_none() {
                all.insert(&series.labels, vec![series]);
            } else if let Some(parts) = all.get_mut(&series.labels) {
                parts.push(series);
            }
        }
        all
    }
}
