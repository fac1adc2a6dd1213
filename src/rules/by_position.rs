//! The states of some policies of one kind, by their positions among all. It takes room only for those that it has.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

/// A policy that it lacks has a blank state. A copy shares each state until that is next changed.
#[derive(Clone, Debug, Default)]
pub struct ByPosition<T> {
    /// In order, and so best added in order.
    positions: Arc<Vec<usize>>,
    states: Vec<Arc<T>>,
    blank: Arc<T>,
}

impl<T: Default> ByPosition<T> {
    /// With room for all of so many.
    pub fn blanks(count: usize) -> ByPosition<T> {
        let blank = Arc::<T>::default();
        ByPosition { positions: Arc::new((0..count).collect()), states: vec![blank.clone(); count], blank }
    }
}

impl<T> ByPosition<T> {
    /// Where its state is, or else where that would go.
    fn find(&self, position: usize) -> Result<usize, usize> {
        // The policies of a team follow each other, and so do those of the only stream.
        let unbroken = position.wrapping_sub(self.positions.first().copied().unwrap_or_default());
        if self.positions.get(unbroken) == Some(&position) {
            Ok(unbroken)
        } else {
            self.positions.binary_search(&position)
        }
    }
}

impl<T> Index<usize> for ByPosition<T> {
    type Output = Arc<T>;
    fn index(&self, position: usize) -> &Arc<T> {
        self.find(position).map_or(&self.blank, |place| &self.states[place])
    }
}

impl<T> IndexMut<usize> for ByPosition<T> {
    fn index_mut(&mut self, position: usize) -> &mut Arc<T> {
        let place = self.find(position).unwrap_or_else(|place| {
            Arc::make_mut(&mut self.positions).insert(place, position);
            self.states.insert(place, self.blank.clone());
            place
        });
        &mut self.states[place]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_has_what_was_set_in_any_order_and_a_copy_stays_as_it_was() {
        let mut states = ByPosition::<usize>::default();
        for position in [5, 6, 900, 2, 7] {
            states[position] = Arc::new(position);
        }
        let copy = states.clone();
        *Arc::make_mut(&mut states[3]) += 3;
        assert_eq!([0, 2, 3, 4, 5, 6, 7, 900, 901].map(|position| *states[position]), [0, 2, 3, 0, 5, 6, 7, 900, 0]);
        assert_eq!([2, 3, 5].map(|position| *copy[position]), [2, 0, 5]);
        assert_eq!(states.states.len(), 6);
    }
}
