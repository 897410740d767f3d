//! What the store and the miner cost without the encoder, as the store grows.
//!
//! `cargo run --release --example scale VECTORS.npy SENTENCES`, with vectors from `sangam embed`.
//! Each sentence's vector mixes four real ones, and a translation shares three. Pages have ten
//! sentences, and one page in ten has a translation, which comes 2,000 pages later. Time is that of
//! all threads, indexing included.

use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use sangam_mining::{
    Batch, DEFAULT_MIN_SCORE, Direction, Id, NewPage, Pool, Scope, Space, dot, midway, pooled,
};
use sangam_sdk::{Document, Lang, Sentence};
use sangam_store::{EncoderId, Job, Location, Miner, PairFilter, Store};

/// As in the binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const DIMENSIONS: usize = 768;
const NPY_HEADER_BYTES: usize = 128;
const PAGE: usize = 10;
const BATCH: usize = 50;
const DELAY: usize = 1000;
/// Longer than a cycle of indexing.
const STEP: usize = 50_000;
const PROBES: usize = 250;

/// Even pages are English and odd ones Hindi. A text spells out its meaning's number.
struct Crawl {
    real: Vec<Vec<f32>>,
    centre: Vec<f32>,
    langs: [Lang; 2],
}

fn main() -> Result<()> {
    let [_, vectors, total] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("see the top of scale.rs")
    };
    let (total, file): (usize, _) = (total.parse()?, fs::read(vectors)?);
    let row = |bytes: &[u8]| bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    let real: Vec<Vec<f32>> = file[NPY_HEADER_BYTES..].chunks(4 * DIMENSIONS).map(row).collect();
    drop(file);
    let centre = midway(real.iter().map(Vec::as_slice));
    let crawl = Crawl { real, centre, langs: ["en".parse()?, "hi".parse()?] };

    let dir = tempfile::tempdir()?;
    let store = Arc::new(Store::open(&Location::Folder(dir.path().into()))?);
    let encoder =
        EncoderId { name: "mixtures".into(), fingerprint: "0".repeat(32), dimensions: DIMENSIONS };
    let directions = vec![Direction { src: crawl.langs[0], tgt: crawl.langs[1] }];
    let miner = Miner::new(store.clone(), encoder, Job { directions, ..Job::default() })?;
    let (start, own_memory) = (seconds()?, kilobytes("RssAnon")?);
    for done in (STEP..=total).step_by(STEP) {
        let before = seconds()?;
        for first in ((done - STEP) / PAGE..done / PAGE).step_by(BATCH) {
            let pages = (first..first + BATCH).map(|number| crawl.page(number)).collect();
            let batch = Batch { pages, ..Batch::default() };
            let embed = |_, texts: &[(Lang, &str)]| {
                Ok(texts.iter().map(|(_, text)| crawl.embed(text)).collect())
            };
            miner.add(miner.embed(batch, &embed)?, &embed)?;
        }
        let files = walkdir::WalkDir::new(dir.path()).into_iter().flatten();
        let blocks: u64 = files
            .filter_map(|file| file.path().metadata().ok())
            .map(|file| std::os::unix::fs::MetadataExt::blocks(&file))
            .sum();
        println!(
            "{done:8}: {:.2} ms a sentence in this step, {:.2} in all; each takes {:.1} KB of disk, {:.1} of memory and {:.1} mapped",
            (seconds()? - before) * 1e3 / STEP as f64,
            (seconds()? - start) * 1e3 / done as f64,
            blocks as f64 / 2.0 / done as f64,
            (kilobytes("RssAnon")? - own_memory) / done as f64,
            kilobytes("RssFile")? / done as f64,
        );
    }

    let (mut right, mut wrong) = (0, 0);
    store.pairs(&PairFilter { min_score: DEFAULT_MIN_SCORE, ..PairFilter::default() }, |pair| {
        *if meaning(&pair.src_text) == meaning(&pair.tgt_text) {
            &mut right
        } else {
            &mut wrong
        } += 1;
        Ok(true)
    })?;
    println!("{right} of {} planted pairs, and {wrong} others", total / 20 - DELAY);
    recall(&crawl, &miner, total / PAGE)
}

/// Of English sentences from all over the run: their four nearest, against exact search.
fn recall(crawl: &Crawl, miner: &Miner, pages: usize) -> Result<()> {
    let sentences = |number| {
        let page = crawl.page(number);
        Vec::from_iter(page.sentences().map(|(_, id, text)| (id, crawl.embed(text))))
    };
    let mut rng = fastrand::Rng::with_seed(1);
    let probes: Vec<_> =
        (0..PROBES).map(|_| sentences(2 * rng.usize(..pages / 2)).remove(0)).collect();
    let mut exact = vec![Vec::<(Id, f32)>::new(); PROBES];
    for (id, vector) in (1..pages).step_by(2).flat_map(sentences) {
        for (nearest, (_, probe)) in exact.iter_mut().zip(&probes) {
            let cosine = dot(probe, &vector);
            nearest.insert(nearest.partition_point(|(_, other)| *other > cosine), (id, cosine));
            nearest.truncate(4);
        }
    }
    let (mut searched, mut listed) = (0, 0);
    for ((id, probe), nearest) in probes.iter().zip(&exact) {
        let hits = miner.search(Space::sentences(crawl.langs[1]), &[probe], &[], 64)?.concat();
        let record = miner.records(&[*id])?.remove(id).context("no record")?;
        for (near, _) in nearest {
            searched += usize::from(hits.iter().any(|(hit, _)| hit == near));
            listed += usize::from(record.contains(&near.to_string()));
        }
    }
    let [searched, listed] = [searched, listed].map(|count| count as f64 / (4 * PROBES) as f64);
    let cosine = exact.iter().map(|nearest| nearest[3].1).sum::<f32>() / PROBES as f32;
    println!(
        "recall {searched:.3} of a search, {listed:.3} of the stored lists; the fourth is at {cosine:.2}"
    );
    Ok(())
}

impl Crawl {
    fn page(&self, number: usize) -> NewPage {
        let (side, index) = (number % 2, number / 2);
        let subject = if side == 1 && index % 10 == 0 && index >= DELAY {
            number - 1 - 2 * DELAY
        } else {
            number
        };
        let sentence = |line| {
            let meaning = (subject * PAGE + line) as u64;
            let first = ['a', 'क'][side] as u32;
            let letter = |digit: u32| char::from_u32(first + digit).expect("a letter");
            let mut rng = fastrand::Rng::with_seed(meaning);
            let name: String =
                meaning.to_string().bytes().map(|digit| letter(u32::from(digit - b'0'))).collect();
            let words = (0..16).map(|_| String::from_iter((0..6).map(|_| letter(rng.u32(..26)))));
            let text = Vec::from_iter([name].into_iter().chain(words)).join(" ");
            Sentence { text, lang: Some(self.langs[side]) }
        };
        let sentences: Vec<Sentence> = (0..PAGE).map(sentence).collect();
        let mut document =
            Document::new(Vec::from_iter(sentences.iter().map(|one| &*one.text)).join(" "));
        document.sentences = Some(sentences);
        document.origin.url =
            Some(format!("https://site{}.example/news/{number}.html", number % 97));
        NewPage::new(&document, &self.langs, &Scope::default()).expect("it has sentences")
    }

    /// Real vectors lean one way, and a sum of them would lean more, so some of that is taken off.
    fn embed(&self, text: &str) -> Vec<f32> {
        let mut rng = fastrand::Rng::with_seed(meaning(text));
        let mut parts =
            Vec::from_iter([1.0, 0.7, 0.5].map(|weight| (weight, rng.usize(..self.real.len()))));
        rng.seed(Id::of([text]).0 as u64);
        parts.push((0.45, rng.usize(..self.real.len())));
        let parts = parts.into_iter().map(|(weight, row)| (weight, &*self.real[row]));
        pooled(parts.chain([(-0.5, &*self.centre)]))
    }
}

fn meaning(text: &str) -> u64 {
    let digit = |letter: char| {
        u64::from(letter) - if letter.is_ascii() { 'a' as u64 } else { 'क' as u64 }
    };
    text.chars()
        .take_while(|letter| *letter != ' ')
        .fold(0, |number, letter| 10 * number + digit(letter))
}

/// Of processor time so far.
fn seconds() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let ticks = stat.split(' ').skip(13).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / 100.0)
}

fn kilobytes(name: &str) -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find(|line| line.starts_with(name)).context("no such figure")?;
    Ok(line.split_whitespace().nth(1).unwrap_or_default().parse()?)
}
