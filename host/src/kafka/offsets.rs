//! Which offsets may be committed, and how much more may be read. No I/O.
//!
//! Batches become durable in the order that they were sent, so a partition's last durable offset is
//! always the end of a durable prefix.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

/// The work in flight is kept to between one and two of these, so that it can drain for a rebalance.
const IN_FLIGHT: Duration = Duration::from_secs(8);
const LEAST_WINDOW: usize = 32 << 10;

/// For each partition, the next offset to read.
pub type Positions = BTreeMap<i32, i64>;

pub struct Offsets {
    in_flight: VecDeque<Flight>,
    uncommitted: Positions,
    /// How many bytes may be in flight.
    pub window: usize,
}

struct Flight {
    ends: Positions,
    bytes: usize,
    sent: Instant,
}

impl Default for Offsets {
    fn default() -> Self {
        Self { in_flight: VecDeque::new(), uncommitted: Positions::new(), window: LEAST_WINDOW }
    }
}

impl Offsets {
    pub fn send(&mut self, ends: Positions, bytes: usize, now: Instant) {
        self.in_flight.push_back(Flight { ends, bytes, sent: now });
    }

    /// The oldest batch in flight is durable.
    pub fn redeem(&mut self, now: Instant) {
        let is_used = 2 * self.bytes() >= self.window;
        let Flight { ends, bytes, sent } = self.in_flight.pop_front().expect("it was sent");
        self.uncommitted.extend(ends);
        if now - sent < IN_FLIGHT && is_used {
            self.window += bytes;
        } else if now - sent > 2 * IN_FLIGHT {
            self.window = self.window.saturating_sub(bytes / 2).max(LEAST_WINDOW);
        }
    }

    pub fn uncommitted(&self) -> Positions {
        self.uncommitted.clone()
    }

    pub fn note_committed(&mut self, committed: &Positions) {
        self.uncommitted.retain(|partition, offset| committed.get(partition) != Some(offset));
    }

    /// Nothing that was read of it so far will be committed, since its new owner may be further on.
    pub fn revoke(&mut self, partition: i32) {
        self.uncommitted.remove(&partition);
        self.in_flight.iter_mut().for_each(|flight| _ = flight.ends.remove(&partition));
    }

    pub fn is_working_on(&self, partition: i32) -> bool {
        self.in_flight.iter().any(|flight| flight.ends.contains_key(&partition))
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    /// However slow they are, `batches` may be in flight.
    pub fn has_room(&self, batches: usize) -> bool {
        self.in_flight.len() < batches || self.bytes() < self.window
    }

    fn bytes(&self) -> usize {
        self.in_flight.iter().map(|flight| flight.bytes).sum()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[derive(Default)]
    struct Host {
        offsets: Offsets,
        /// Of the partitions that it owns.
        next: Positions,
        batches: VecDeque<Vec<(i32, i64)>>,
        /// A commit that is on its way, while work goes on.
        committing: Option<Positions>,
    }

    /// Three hosts read, finish, commit, fail to, lose partitions and die, in any order.
    #[test]
    fn commits_never_pass_unfinished_work_nor_go_back() {
        for seed in 0..300 {
            let (mut rng, now) = (fastrand::Rng::with_seed(seed), Instant::now());
            let mut hosts: [Host; 3] = Default::default();
            let (mut committed, mut done) = ([0i64; 4], BTreeSet::new());
            for _ in 0..400 {
                let (at, partition) = (rng.usize(..3), rng.i32(..4).rem_euclid(4));
                let is_free = hosts.iter().all(|host| !host.next.contains_key(&partition));
                let host = &mut hosts[at];
                match (rng.u8(..20), host.committing.take()) {
                    (0..12, committing) if !host.batches.is_empty() && rng.bool() => {
                        done.extend(host.batches.pop_front().unwrap());
                        host.offsets.redeem(now);
                        host.committing = committing;
                    }
                    (0, _) => *host = Host::default(),
                    (1..4, Some(_)) => {}
                    (_, Some(positions)) => {
                        for (&partition, &offset) in &positions {
                            assert!(offset >= committed[partition as usize], "seed {seed}");
                            assert!(
                                (0..offset).all(|before| done.contains(&(partition, before))),
                                "seed {seed}"
                            );
                            committed[partition as usize] = offset;
                        }
                        host.offsets.note_committed(&positions);
                    }
                    (1..5, None) if is_free => {
                        _ = host.next.insert(partition, committed[partition as usize])
                    }
                    (1, None) => {
                        host.next.remove(&partition);
                        host.offsets.revoke(partition);
                    }
                    (2..12, None) => {
                        let (mut batch, mut ends) = (Vec::new(), Positions::new());
                        for (&partition, next) in host.next.iter_mut().filter(|_| rng.bool()) {
                            batch.push((partition, *next));
                            *next += 1;
                            ends.insert(partition, *next);
                        }
                        host.offsets.send(ends, 1, now);
                        host.batches.push_back(batch);
                    }
                    (_, None) => host.committing = Some(host.offsets.uncommitted()),
                }
            }
            for Host { mut offsets, next, batches, .. } in hosts {
                batches.iter().for_each(|_| offsets.redeem(now));
                for (partition, read) in next {
                    let last = offsets.uncommitted().get(&partition).copied();
                    assert_eq!(last.unwrap_or(committed[partition as usize]), read, "seed {seed}");
                }
            }
        }
    }

    #[test]
    fn the_window_settles_at_what_the_pipeline_does_in_a_few_seconds() {
        for bytes_a_second in [10_000, 1_000_000] {
            let (mut offsets, mut now) = (Offsets::default(), Instant::now());
            for _ in 0..5000 {
                while offsets.has_room(1) {
                    offsets.send(Positions::new(), 10_000, now);
                }
                now += Duration::from_secs_f64(10_000.0 / f64::from(bytes_a_second));
                offsets.redeem(now);
            }
            assert!((7.0..20.0).contains(&(offsets.window as f64 / f64::from(bytes_a_second))));
        }
    }
}
