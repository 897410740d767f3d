//! What plugins count for the run's summary.

use std::collections::BTreeMap;
use std::sync::Mutex;

/// Of rows, and of the counts in one.
const MOST: usize = 500;

#[derive(Default)]
pub struct Tallies(Mutex<BTreeMap<String, Vec<(String, u64)>>>);

impl Tallies {
    pub fn add(&self, row: String, counts: &[(String, u32)]) {
        let mut rows = self.0.lock().expect("no panic");
        let row =
            if rows.len() < MOST || rows.contains_key(&row) { row } else { "(others)".into() };
        let all = rows.entry(row).or_default();
        for (name, count) in counts {
            match all.iter().position(|(own, _)| own == name) {
                Some(at) => all[at].1 += u64::from(*count),
                None if all.len() < MOST => all.push((name.clone(), u64::from(*count))),
                None => {}
            }
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |(row, counts): (&String, &Vec<(String, u64)>)| {
            let share =
                |count: u64| format!(" ({:.0}%)", 100.0 * count as f64 / counts[0].1.max(1) as f64);
            let cells = counts.iter().enumerate().map(|(at, (name, count))| {
                format!("{count} {name}{}", if at == 1 { share(*count) } else { String::new() })
            });
            crate::console::printable(&format!("{row}: {}", Vec::from_iter(cells).join(", ")))
        };
        self.0.lock().expect("no panic").iter().map(line).collect()
    }
}
