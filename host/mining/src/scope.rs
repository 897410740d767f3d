//! Narrows the search to pages of one site, or of about one date.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use jiff::civil::Date;
use sangam_sdk::Origin;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::state::Node;

/// A search names each day of its window.
const MAX_DAYS: u32 = 366;

/// Which pages may share a pair. By default any may.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// Groups of sites that count as one. With this set, every other site is a group of its own.
    sites: Option<BTreeSet<BTreeSet<String>>>,
    days: Option<u32>,
}

/// Where a page stands, in the respects that the scope has.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Cell {
    site: Option<String>,
    /// Since 1970.
    day: Option<i32>,
}

impl Scope {
    /// `groups` hold hosts or URLs, and imply `same_site`.
    pub fn new(same_site: bool, groups: &[Vec<String>], days: Option<u32>) -> Result<Self> {
        ensure!(days <= Some(MAX_DAYS), "a window of dates has {MAX_DAYS} days at most");
        let named = |name: &String| site(name).with_context(|| format!("{name:?} names no site"));
        let group = |names: &Vec<String>| names.iter().map(named).collect::<Result<BTreeSet<_>>>();
        let groups = groups.iter().map(group).collect::<Result<BTreeSet<_>>>()?;
        let mut all = BTreeSet::new();
        for site in groups.iter().flatten() {
            ensure!(all.insert(site), "{site} is in two groups of sites; join them into one");
        }
        Ok(Self { sites: (same_site || !groups.is_empty()).then_some(groups), days })
    }

    /// The error is `reason: detail`.
    pub(crate) fn cell(&self, origin: &Origin) -> Result<Cell, String> {
        let group = |groups: &BTreeSet<BTreeSet<String>>| {
            let own = origin.url.as_deref().and_then(site);
            let own = own.ok_or("no_site: pairs are sought within a site, and it has no URL")?;
            let group = groups.iter().find(|group| group.contains(&own));
            Ok::<_, String>(group.and_then(BTreeSet::first).cloned().unwrap_or(own))
        };
        let dated = |_| {
            let published = [&origin.other, &origin.meta].map(|keys| keys.get("date")?.as_str());
            let written =
                published.into_iter().chain([origin.fetched_at.as_deref()]).flatten().next();
            written.and_then(day).ok_or(
                "no_date: pairs are sought within days, and it has no `date` or `fetched_at` like 2026-06-01",
            )
        };
        Ok(Cell {
            site: self.sites.as_ref().map(group).transpose()?,
            day: self.days.map(dated).transpose()?,
        })
    }

    pub(crate) fn allows(&self, one: &Cell, other: &Cell) -> bool {
        one.site == other.site
            && one.day.zip(other.day).map(|(one, other)| one.abs_diff(other)) <= self.days
    }

    /// The names of the cells in which `node` may find a partner.
    pub(crate) fn reach(&self, node: &Node) -> Vec<String> {
        let days = self.days.unwrap_or_default() as i32;
        names(node.places.iter().flat_map(|place| {
            let Cell { site, day } = &place.cell;
            (-days..=days).map(|shift| Cell { site: site.clone(), day: day.map(|day| day + shift) })
        }))
    }
}

impl std::fmt::Display for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.sites.is_some() { "within a site" } else { "across sites" })?;
        for group in self.sites.iter().flatten() {
            write!(f, " or among {}", Vec::from_iter(group.iter().cloned()).join(","))?;
        }
        self.days.map_or(Ok(()), |days| write!(f, ", within {days} days"))
    }
}

impl Node {
    /// The names of the cells that it is in. None without a scope.
    pub fn cells(&self) -> Vec<String> {
        names(self.places.iter().map(|place| place.cell.clone()))
    }
}

fn names(cells: impl Iterator<Item = Cell>) -> Vec<String> {
    let name =
        |cell: Cell| format!("{} {}", cell.site.unwrap_or_default(), cell.day.unwrap_or_default());
    let cells: BTreeSet<Cell> = cells.filter(|cell| *cell != Cell::default()).collect();
    cells.into_iter().map(name).collect()
}

/// A URL as people write it, with or without its scheme.
pub(crate) fn parse_url(text: &str) -> Option<Url> {
    let text = text.trim();
    Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") }).ok()
}

/// The registered domain, so that `hindi.paper.co.in` and `www.paper.co.in` are one site.
fn site(url: &str) -> Option<String> {
    Some(match parse_url(url)?.host()? {
        Host::Domain(host) => {
            psl::domain_str(host).unwrap_or(host).trim_end_matches('.').to_owned()
        }
        address => address.to_string(),
    })
}

/// The day as it is written, whatever the time zone.
fn day(time: &str) -> Option<i32> {
    let date: Date = time.trim().get(.."2026-06-01".len())?.parse().ok()?;
    Some((date.duration_since(Date::constant(1970, 1, 1)).as_hours() / 24) as i32)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(scope: &Scope, pages: [(&str, &str); 2]) -> bool {
        let [one, other] = pages.map(|(url, time)| {
            let (url, fetched_at) = (Some(url.into()), Some(time.into()));
            scope.cell(&Origin { url, fetched_at, ..Origin::default() }).unwrap()
        });
        scope.allows(&one, &other)
    }

    #[test]
    fn sites_are_registered_domains_or_groups_of_them() {
        let scope =
            Scope::new(false, &[vec!["A.example".into(), "https://b.example/".into()]], None);
        let same = |one, other| allowed(scope.as_ref().unwrap(), [(one, ""), (other, "")]);
        assert!(same("https://hindi.paper.co.in/1", "http://WWW.paper.co.in:8080/2"));
        assert!(!same("https://paper.co.in/1", "https://rival.co.in/1"));
        assert!(same("https://www.a.example/1", "https://b.example/2"));
        assert!(!same("https://a.example/1", "https://c.example/2"));
    }

    #[test]
    fn a_window_reaches_both_ways_and_no_farther() {
        let scope = Scope::new(false, &[], Some(2)).unwrap();
        let near = |other| allowed(&scope, [("a", "2026-03-01T23:00:00Z"), ("b", other)]);
        let days = ["2026-02-26", "2026-02-27", "2026-03-03 10:00", "2026-03-04"];
        assert_eq!(days.map(near), [false, true, true, false]);
        assert!(scope.cell(&Origin::default()).is_err_and(|why| why.starts_with("no_date:")));
    }
}
