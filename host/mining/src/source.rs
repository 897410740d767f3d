//! Where and when something was fetched, in the terms that replace and forget it.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::Id;
use crate::scope::parse_url;

/// One side of a pair, a page or a reject.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub url: Option<&'a str>,
    pub fetched_at: Option<&'a str>,
}

impl Source<'_> {
    /// The same for two spellings of one URL.
    pub fn url_tag(self) -> Option<Id> {
        let written = self.url.map(str::trim).filter(|url| !url.is_empty())?;
        Some(match parse_url(written) {
            Some(url) => Id::of(["url", &url[url::Position::BeforeHost..]]),
            None => Id::of(["url", written]),
        })
    }

    /// Its host's, and that of each domain above.
    pub fn site_tags(self) -> Vec<Id> {
        let Some(url) = self.url.and_then(parse_url) else { return Vec::new() };
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        let above = host.match_indices('.').map(|(dot, _)| &host[dot + 1..]);
        let above = above.filter(|domain| url.domain().is_some() && domain.contains('.'));
        [host].into_iter().chain(above.take(8)).map(|domain| Id::of(["site", domain])).collect()
    }

    /// The one of [`Self::site_tags`] that a host shares with its subdomains.
    pub fn site(site: &str) -> anyhow::Result<Id> {
        let host = site.rsplit("://").next().unwrap_or_default().trim_end_matches('/');
        let tag = Source { url: Some(site), fetched_at: None }.site_tags().first().copied();
        tag.filter(|_| !host.contains(['/', '?', '*']))
            .ok_or_else(|| anyhow::anyhow!("{site:?} is no host like paper.example"))
    }

    pub fn tags(self) -> Vec<Id> {
        self.url_tag().into_iter().chain(self.site_tags()).collect()
    }

    /// In UTC unless it says otherwise.
    pub fn time(self) -> Option<Timestamp> {
        let written = self.fetched_at?.trim();
        let civil = |_| written.parse::<jiff::civil::DateTime>()?.to_zoned_datetime(TimeZone::UTC);
        let zoned = |error| civil(error).or_else(|_| jiff::fmt::rfc2822::parse(written));
        written.parse().or_else(|error| zoned(error).map(Timestamp::from)).ok()
    }

    pub fn of_pair(pair: &sangam_sdk::Pair) -> [Source<'_>; 2] {
        [(&pair.src_url, &pair.src_fetched_at), (&pair.tgt_url, &pair.tgt_fetched_at)]
            .map(|(url, time)| Source { url: url.as_deref(), fetched_at: time.as_deref() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(url: &str) -> Source<'_> {
        Source { url: Some(url), fetched_at: None }
    }

    #[test]
    fn a_site_holds_its_subdomains_and_no_look_alike() {
        let site = at("Paper.example").site_tags()[0];
        assert!(at("https://hindi.paper.example:8080/1").tags().contains(&site));
        assert!(!at("https://newspaper.example/paper.example").tags().contains(&site));
        assert_eq!(
            at("http://A.example/नदी").url_tag(),
            at("https://a.example/%E0%A4%A8%E0%A4%A6%E0%A5%80").url_tag()
        );
        assert_ne!(at("a.example/#/one").url_tag(), at("a.example/#/two").url_tag());
    }

    #[test]
    fn times_compare_across_spellings() {
        let time = |text| Source { url: None, fetched_at: Some(text) }.time();
        for text in [
            "2026-06-01",
            "2026-06-01 00:00",
            "2026-06-01T05:30:00+05:30",
            "Mon, 01 Jun 2026 00:00:00 GMT",
        ] {
            assert_eq!(time(text), Some("2026-06-01T00:00:00Z".parse().unwrap()), "{text}");
        }
        assert_eq!(time("last week"), None);
    }
}
