//! The states of some policies of one kind, by their positions among all. It takes room only for those that it has.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

/// A policy that it lacks has a blank state. A copy shares each state until that is next changed.
#[derive(Debug, Default)]
pub struct ByPosition<T> {
    /// In order, and so best added in order.
    positions: Arc<Vec<usize>>,
    states: Vec<Arc<T>>,
    /// What each state was before it was last [edited](ByPosition::edit). A copy has none.
    spares: Vec<Option<Arc<T>>>,
    blank: Arc<T>,
}

impl<T> Clone for ByPosition<T> {
    fn clone(&self) -> ByPosition<T> {
        let ByPosition { positions, states, spares: _, blank } = self;
        ByPosition { positions: positions.clone(), states: states.clone(), spares: Vec::new(), blank: blank.clone() }
    }
}

impl<T: Clone> ByPosition<T> {
    /// For a state that changes on each tick. If a copy shares it, it goes into the memory that the copy before has let
    /// go, since to get memory from the system and give it back costs more than to fill it.
    pub fn edit(&mut self, position: usize) -> &mut T {
        let place = self.place(position);
        let state = &mut self.states[place];
        if Arc::strong_count(state) > 1 {
            self.spares.resize(self.positions.len(), None);
            let own = match self.spares[place].take().filter(|spare| Arc::strong_count(spare) == 1) {
                Some(mut spare) => {
                    Arc::make_mut(&mut spare).clone_from(state);
                    spare
                }
                None => Arc::new(T::clone(state)),
            };
            self.spares[place] = Some(std::mem::replace(state, own));
        }
        Arc::make_mut(state)
    }
}

impl<T: Default> ByPosition<T> {
    /// With room for all of so many.
    pub fn blanks(count: usize) -> ByPosition<T> {
        let blank = Arc::<T>::default();
        let (positions, states) = (Arc::new((0..count).collect()), vec![blank.clone(); count]);
        ByPosition { positions, states, spares: Vec::new(), blank }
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

    /// Where its state is, once it has one.
    fn place(&mut self, position: usize) -> usize {
        self.find(position).unwrap_or_else(|place| {
            Arc::make_mut(&mut self.positions).insert(place, position);
            self.states.insert(place, self.blank.clone());
            place
        })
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
        let place = self.place(position);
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

    #[test]
    fn an_edit_changes_no_copy_that_is_still_held() {
        let mut states = ByPosition::<usize>::blanks(2);
        let mut copies = Vec::new();
        for tick in 1..=12 {
            *states.edit(1) += 1;
            copies.push((tick, states.clone()));
            copies.retain(|&(made, _)| made == tick || made % 5 == 0);
            assert!(copies.iter().all(|(made, copy)| (*copy[0], *copy[1]) == (0, *made)));
        }
    }
}
