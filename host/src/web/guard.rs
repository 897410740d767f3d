//! Who may ask. Without a token, that is this machine's user alone, and no page of another site.

use std::net::IpAddr;

use anyhow::{Result, ensure};
use url::{Host, Url};

use super::http::Refusal;

pub const TOKEN: &str = "SANGAM_TOKEN";
const SHORTEST_TOKEN: usize = 16;

pub struct Guard {
    /// Hashes compare in constant time.
    token: Option<blake3::Hash>,
}

impl Guard {
    pub fn new(address: IpAddr, token: Option<String>) -> Result<Self> {
        let token = token.as_deref().map(str::trim).filter(|token| !token.is_empty());
        ensure!(
            address.is_loopback() || token.is_some(),
            "to listen on {address}, set {TOKEN} to a secret that clients must send"
        );
        ensure!(
            token.is_none_or(|own| own.len() >= SHORTEST_TOKEN
                && own.bytes().all(|byte| byte.is_ascii_graphic())),
            "{TOKEN} needs {SHORTEST_TOKEN} or more ASCII characters, and no spaces"
        );
        token.inspect(|token| crate::console::add_secret(TOKEN, token));
        Ok(Self { token: token.map(|token| blake3::hash(token.as_bytes())) })
    }

    /// The page's own files hold no data, and must load before the page can ask for the token.
    pub fn check<'a>(
        &self,
        has_data: bool,
        header: impl Fn(&str) -> Option<&'a str>,
    ) -> Result<()> {
        let host = header("Host").unwrap_or_default();
        // Another site can point a name of its own at this address, but has no token to send.
        if self.token.is_none() && !is_loopback(host) {
            return Err(Refusal::new(403, format!("without {TOKEN}, the Host must be localhost")));
        }
        let is_own = |origin: &str| {
            origin.split_once("://").is_some_and(|(_, own)| own.eq_ignore_ascii_case(host))
        };
        let is_foreign = header("Sec-Fetch-Site").is_some_and(|site| site.ends_with("-site"));
        if !header("Origin").is_none_or(is_own) || (has_data && is_foreign) {
            return Err(Refusal::new(403, "requests from another origin are refused"));
        }
        let given =
            header("Authorization").and_then(|value| value.split_once(' ')).map(|own| own.1);
        if has_data
            && self
                .token
                .is_some_and(|token| token != blake3::hash(given.unwrap_or_default().as_bytes()))
        {
            return Err(Refusal::new(401, "send the token, as `Authorization: Bearer TOKEN`"));
        }
        Ok(())
    }
}

fn is_loopback(host: &str) -> bool {
    Url::parse(&format!("http://{host}")).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    })
}
