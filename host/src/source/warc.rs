//! Reads WARC and WET records as crawl events.

use std::io::{self, BufRead, Read};

use sangam_sdk::{Document, Origin, Page, Record};

use super::http::{self, Content};
use super::{MAX_RECORD_BYTES, Raw, Unreadable};

const MAX_HEADER_BYTES: u64 = 1 << 20;

/// The next record that stands for a fetched page. Requests, metadata and revisits are passed over.
/// A record that is cut short is an `UnexpectedEof` error.
pub fn next(input: &mut impl BufRead) -> io::Result<Option<Raw>> {
    loop {
        let Some(header) = Header::read(input)? else { return Ok(None) };
        let Some(length) =
            header.get("Content-Length").and_then(|length| length.parse::<u64>().ok())
        else {
            let detail = "a WARC record has no valid Content-Length";
            return Ok(Some(Raw::Unreadable(Unreadable::new(
                "invalid_warc",
                detail,
                header.0.as_bytes(),
            ))));
        };
        // wget 1.19 puts angle brackets around it.
        let url = header.get("WARC-Target-URI").unwrap_or_default().trim_matches(['<', '>']);
        let kind = header.get("WARC-Type").unwrap_or_default().to_ascii_lowercase();
        // Crawlers file their own logs and DNS answers under schemes of their own.
        let on_web = url
            .get(..4)
            .is_some_and(|scheme| ["http", "file"].contains(&scheme.to_ascii_lowercase().as_str()));
        let wanted = on_web && ["response", "resource", "conversion"].contains(&kind.as_str());

        let mut block = Vec::new();
        let kept = if wanted { length.min(MAX_RECORD_BYTES as u64 + 1) } else { 0 };
        let read = input.take(kept).read_to_end(&mut block)? as u64;
        if read + io::copy(&mut input.take(length - read), &mut io::sink())? < length {
            return Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the last WARC record is cut short",
            ));
        }
        if !wanted {
            continue;
        }
        let content = match kind.as_str() {
            _ if block.len() > MAX_RECORD_BYTES => Err(Unreadable::too_large(b"")),
            "response" => http::response(&block),
            _ => http::content(header.get("Content-Type"), &block).map(|content| (content, None)),
        };
        let id = header.get("WARC-Record-ID").map(|id| id.trim_matches(['<', '>']).to_owned());
        let opt_out = content.as_ref().ok().and_then(|(_, opt_out)| *opt_out);
        let origin = Origin {
            other: opt_out.map(|how| ("opt_out".into(), how.into())).into_iter().collect(),
            id,
            url: Some(url.to_owned()),
            fetched_at: header.get("WARC-Date").map(str::to_owned),
            ..Origin::default()
        };
        return Ok(Some(match content {
            Ok((Content::Html(html), _)) => {
                Raw::Record(Box::new(Record::Page(Page { html: Some(html), text: None, origin })))
            }
            Ok((Content::Text(text), _)) => {
                Raw::Record(Box::new(Record::Document(Document { text, sentences: None, origin })))
            }
            Err(unreadable) => {
                Raw::Unreadable(Unreadable { excerpt: url.to_owned(), ..unreadable })
            }
        }));
    }
}

struct Header(String);

impl Header {
    /// Looks for the next version line first, which also finds the way past a damaged record.
    fn read(input: &mut impl BufRead) -> io::Result<Option<Self>> {
        let mut bytes = Vec::new();
        while !bytes.starts_with(b"WARC/") {
            bytes.clear();
            if input.take(MAX_HEADER_BYTES).read_until(b'\n', &mut bytes)? == 0 {
                return Ok(None);
            }
        }
        let mut rest = input.take(MAX_HEADER_BYTES);
        while !bytes.ends_with(b"\n\r\n") && !bytes.ends_with(b"\n\n") && rest.limit() > 0 {
            if rest.read_until(b'\n', &mut bytes)? == 0 {
                return Err(io::Error::new(
                    io::ErrorKind::UnexpectedEof,
                    "the last WARC header is cut short",
                ));
            }
        }
        Ok(Some(Self(String::from_utf8_lossy_owned(bytes))))
    }

    fn get(&self, name: &str) -> Option<&str> {
        http::field(&self.0, name)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn record(kind: &str, url: &str, block: &[u8]) -> Vec<u8> {
        let header = format!(
            "WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\ncontent-length: {}\r\n\r\n",
            block.len()
        );
        [header.as_bytes(), block, b"\r\n\r\n"].concat()
    }

    fn response(fields: &str, body: &[u8]) -> Vec<u8> {
        record(
            "response",
            "<http://a.example/नदी>",
            &[format!("HTTP/1.1 {fields}\r\n\r\n").as_bytes(), body].concat(),
        )
    }

    /// Each record's content, or the reason that it has none.
    fn read(mut warc: &[u8]) -> Vec<String> {
        let outcome = |raw| match raw {
            Raw::Record(record) => match *record {
                Record::Page(page) => page.html.unwrap(),
                Record::Document(document) => document.text,
                _ => unreachable!(),
            },
            Raw::Unreadable(unreadable) => unreadable.reason.to_owned(),
            Raw::Json(_) => unreachable!(),
        };
        std::iter::from_fn(|| next(&mut warc).ok()?).map(outcome).collect()
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    fn sample() -> Vec<u8> {
        let packed = gzip("<p>नदी".as_bytes());
        let chunked = [
            b"3\r\n",
            &packed[..3],
            format!("\r\n{:x};x\r\n", packed.len() - 3).as_bytes(),
            &packed[3..],
            b"\r\n0\r\n\r\n",
        ]
        .concat();
        [
            record("request", "http://a.example/", b"GET / HTTP/1.1\r\n\r\n"),
            response("200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\ncontent-encoding: GZIP", &chunked),
            response("200 OK\r\nContent-Type: text/html; charset=\"ISO-8859-1\"\r\nServer: café", b"<p>caf\xe9"),
            response("200 OK\r\nContent-Type: text/html", b"<meta charset=koi8-r>\xc4\xc1"),
            b"WARC/1.0\r\nContent-Length: many\r\n\r\ndebris\r\n".to_vec(),
            response("404 Not Found\r\nContent-Type: text/html", b"<p>gone"),
            response("200 OK\r\nContent-Type: image/png", b"\x89PNG"),
            response("200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\nContent-Encoding: gzip", b"<p>stored decoded"),
            record("resource", "metadata://gnu.org/software/wget/warc/wget.log", b"log"),
            record("conversion", "http://a.example/", b"plain"),
        ]
        .concat()
    }

    #[test]
    fn pages_are_decoded_and_the_rest_is_named() {
        let expected = [
            "<p>नदी",
            "<p>café",
            "<meta charset=koi8-r>да",
            "invalid_warc",
            "http_status",
            "not_text",
            "<p>stored decoded",
            "plain",
        ];
        assert_eq!(read(&sample()), expected);
    }

    #[test]
    fn a_compression_bomb_is_refused() {
        let bomb = response(
            "200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip",
            &gzip(&vec![b' '; MAX_RECORD_BYTES + 1]),
        );
        assert_eq!(read(&bomb), ["too_large"]);
    }

    #[test]
    fn damage_costs_only_the_records_near_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let mut damaged = sample();
            let at = rng.usize(..damaged.len());
            damaged[at] = rng.u8(..);
            let found = read(&[damaged, sample().repeat(20)].concat());
            assert_eq!(found.last().unwrap(), "plain", "byte {at}");
        }
    }
}
