//! The last state of each stream. Streams post here and readers look here, so that neither waits for the other.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::engine::{Counters, Snapshot};
use crate::metrics::Name;
use crate::node::Loaded;
use crate::policy::Kind;

#[derive(Default)]
pub struct Board(Mutex<Posts>);

#[derive(Clone, Default)]
struct Posts {
    latest: BTreeMap<Name, Post>,
    /// While a reload is under way: the last posts under the old set. A policy that moves is only here from when one
    /// stream has let it go until the other has taken it up.
    before_reload: BTreeMap<Name, Post>,
    /// So many of its first streams are known to have taken up the new set.
    caught_up: usize,
}

#[derive(Clone)]
pub struct Post {
    snapshot: Arc<Snapshot>,
    /// Samples change these between ticks.
    counters: Counters,
}

impl Board {
    fn posts(&self) -> MutexGuard<'_, Posts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives back the posts that are no longer needed. Freeing them takes time, so do that outside any lock.
    #[must_use]
    pub fn post(&self, loaded: &Loaded, stream: &Name, snapshot: Snapshot) -> Vec<Post> {
        let posts = &mut *self.posts();
        let post = Post { counters: snapshot.counters, snapshot: Arc::new(snapshot) };
        let policies = post.snapshot.policies.clone();
        let mut outdated = Vec::new();
        match posts.latest.insert(stream.clone(), post) {
            Some(last) if Arc::ptr_eq(&last.snapshot.policies, &policies) => return vec![last],
            Some(last) => outdated.extend(posts.before_reload.insert(stream.clone(), last)),
            None => {}
        }
        let later = loaded.routes.streams.iter().skip(posts.caught_up);
        posts.caught_up += later.take_while(|stream| posts.has_taken_up(loaded, stream)).count();
        if posts.caught_up >= loaded.routes.streams.len() {
            posts.caught_up = 0;
            outdated.extend(std::mem::take(&mut posts.before_reload).into_values());
            outdated.extend(posts.latest.extract_if(.., |stream, _| !loaded.has_stream(stream)).map(|(_, post)| post));
        }
        outdated
    }

    pub fn count(&self, stream: &str, counters: Counters) {
        if let Some(post) = self.posts().latest.get_mut(stream) {
            post.counters = counters;
        }
    }

    /// All policies of the set. Those of a stream that has not taken it up yet stand as they last did.
    pub fn all(&self, loaded: impl FnOnce() -> Arc<Loaded>) -> Snapshot {
        let posts = self.posts().clone();
        // Asked for only now, so that no post is of a later set.
        let loaded = loaded();
        let snapshots = posts.latest.iter().map(|(stream, post)| (stream, &*post.snapshot));
        let mut all = Snapshot::merge(&loaded.policies, snapshots);
        for stream in loaded.routes.streams.iter().filter(|stream| !posts.has_taken_up(&loaded, stream)) {
            for policy in loaded.policies.in_stream(stream) {
                if let Some((snapshot, index)) = posts.find(stream, policy.kind, &policy.common.name) {
                    all.share(policy, snapshot, index);
                }
            }
        }
        let running = posts.latest.iter().filter(|(stream, _)| loaded.has_stream(stream));
        all.streams = running.map(|(stream, post)| (stream.clone(), post.counters)).collect();
        all
    }

    /// The last state of the stream that runs a policy of the set, and the policy's position there.
    pub fn of(&self, loaded: &Loaded, kind: Kind, name: &str) -> Option<(Snapshot, usize)> {
        let policy = loaded.policies.find(kind, name)?;
        let found = self.posts().find(&policy.common.stream, kind, name).map(|(post, index)| (post.clone(), index));
        Some(match found {
            Some((snapshot, index)) => (Snapshot::clone(&snapshot), index),
            None => (Snapshot::empty(loaded.policies.clone()), policy.index),
        })
    }
}

impl Posts {
    fn has_taken_up(&self, loaded: &Loaded, stream: &str) -> bool {
        self.latest.get(stream).is_some_and(|post| Arc::ptr_eq(&post.snapshot.policies, &loaded.policies))
    }

    /// The newest post with the state of a policy, which belongs in `stream` and may not have got there yet.
    fn find(&self, stream: &Name, kind: Kind, name: &str) -> Option<(&Arc<Snapshot>, usize)> {
        let mut posts = self.latest.get_key_value(stream).into_iter().chain(&self.latest).chain(&self.before_reload);
        posts.find_map(|(poster, Post { snapshot, .. })| {
            let policy = snapshot.policies.find(kind, name).filter(|policy| policy.common.stream == *poster)?;
            Some((snapshot, policy.index))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::{Report, SourceFile};
    use crate::policy::PolicySet;
    use crate::time::Time;

    /// A rule `r` in this stream, and another in each of `a` and `b`.
    fn set_with_r_in(stream: &str) -> Arc<Loaded> {
        let rule = |name, stream| format!("{name}: {{metric: m, add: {{above: 1}}, stream: {stream}}}");
        let text = format!("rules: {{{}, {}, {}}}", rule("r", stream), rule("x", "a"), rule("y", "b"));
        Loaded::new(Arc::new(PolicySet::compile(&[SourceFile::new("p.yaml", text)], &[], Report::default()).unwrap()))
    }

    fn post(board: &Board, loaded: &Loaded, stream: &str, ticked: i64) {
        let mut snapshot = Snapshot::empty(loaded.policies.clone());
        for policy in loaded.policies.in_stream(stream) {
            Arc::make_mut(&mut snapshot.rules[policy.index]).ticked = Some(Time::from_micros(ticked));
        }
        drop(board.post(loaded, &stream.into(), snapshot));
    }

    fn ticks(board: &Board, loaded: &Arc<Loaded>) -> Vec<i64> {
        let all = board.all(|| loaded.clone());
        let (alone, index) = board.of(loaded, Kind::Rule, "r").unwrap();
        assert_eq!(alone.rules[index].ticked, all.rules[0].ticked);
        (0..3).map(|index| all.rules[index].ticked.unwrap().micros()).collect()
    }

    #[test]
    fn a_policy_that_moves_has_a_state_at_every_step_of_the_reload() {
        let (board, old, new) = (Board::default(), set_with_r_in("a"), set_with_r_in("b"));
        post(&board, &old, "a", 1);
        post(&board, &old, "b", 2);
        assert_eq!(ticks(&board, &new), [1, 1, 2]);
        post(&board, &new, "a", 3);
        assert_eq!(ticks(&board, &new), [1, 3, 2]);
        post(&board, &new, "b", 4);
        assert_eq!(ticks(&board, &new), [4, 3, 4]);
        assert_eq!(Arc::strong_count(&old.policies), 1);
    }

    #[test]
    fn a_stream_that_ends_leaves_nothing_behind_even_if_it_is_the_last_to_hear() {
        let (board, old, new) = (Board::default(), set_with_r_in("ends"), set_with_r_in("a"));
        for (loaded, streams) in [(&old, ["ends", "a", "b"]), (&new, ["a", "b", "ends"])] {
            for stream in streams {
                post(&board, loaded, stream, 1);
            }
        }
        assert_eq!(board.posts().latest.len(), 2);
        assert_eq!(Arc::strong_count(&old.policies), 1);
    }
}
