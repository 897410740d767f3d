//! A model's files, from a folder or the Hugging Face hub.
//!
//! Downloads go into the hub's standard cache, so Python tools and Sangam share one copy.

use std::env;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::blocking::Client;
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;

pub struct Repository {
    pub name: String,
    dir: PathBuf,
    /// Set for a hub model: where its files are served, and the cache's notes of those it lacks.
    remote: Option<(String, PathBuf)>,
}

impl Repository {
    pub fn open(name: &str) -> Result<Self> {
        if Path::new(name).is_dir() {
            return Ok(Self { name: name.to_owned(), dir: name.into(), remote: None });
        }
        let plain = |part: &str| {
            part.starts_with(char::is_alphanumeric)
                && part.chars().all(|char| char.is_ascii_alphanumeric() || "-_.".contains(char))
        };
        ensure!(
            name.split('/').count() <= 2 && name.split('/').all(plain),
            "model {name} is neither a folder nor a hub name like sentence-transformers/LaBSE"
        );
        let endpoint = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        let url = format!("{}/{name}/resolve", endpoint.trim_end_matches('/'));
        let root = hub_cache()?.join(format!("models--{}", name.replace('/', "--")));
        let commit = match fs::read_to_string(root.join("refs/main")) {
            Ok(commit) if !commit.is_empty() => commit.trim().to_owned(),
            _ => {
                let commit = latest_commit(&url).with_context(|| {
                    format!("model {name} is not a folder, and the hub did not serve it")
                })?;
                fs::create_dir_all(root.join("refs"))?;
                fs::write(root.join("refs/main"), &commit)?;
                commit
            }
        };
        let remote = Some((format!("{url}/{commit}"), root.join(".no_exist").join(&commit)));
        Ok(Self { name: name.to_owned(), dir: root.join("snapshots").join(commit), remote })
    }

    pub fn require(&self, file: &str) -> Result<PathBuf> {
        self.find(file)?.with_context(|| format!("model {} has no {file}", self.name))
    }

    /// `Null` if there is no such file.
    pub fn settings(&self, file: &str) -> Result<serde_json::Value> {
        self.find(file)?.map_or(Ok(serde_json::Value::Null), |path| read_json(&path))
    }

    pub fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        // Module folders are named by the model's own files, which must not lead out of the cache.
        ensure!(
            Path::new(file).components().all(|part| matches!(part, Component::Normal(_))),
            "model {} names a file outside itself: {file}",
            self.name
        );
        let path = self.dir.join(file);
        if !path.exists()
            && let Some((url, missing)) = &self.remote
            && !missing.join(file).exists()
        {
            let found = download(&format!("{url}/{file}"), &path)
                .with_context(|| format!("downloading {file} of {}", self.name))?;
            if !found {
                fs::create_dir_all(missing.join(file).parent().expect("a file has a folder"))?;
                fs::write(missing.join(file), "")?;
            }
        }
        Ok(path.exists().then_some(path))
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let parse = || Ok::<T, anyhow::Error>(serde_json::from_slice(&fs::read(path)?)?);
    parse().with_context(|| format!("reading {}", path.display()))
}

fn hub_cache() -> Result<PathBuf> {
    match (env::var_os("HF_HUB_CACHE"), env::var_os("HF_HOME")) {
        (Some(cache), _) => Ok(cache.into()),
        (None, Some(home)) => Ok(Path::new(&home).join("hub")),
        (None, None) => Ok(crate::user_cache()?.join("huggingface/hub")),
    }
}

fn request(method: Method, url: &str, redirects: Policy) -> Result<reqwest::blocking::Response> {
    let offline =
        env::var("HF_HUB_OFFLINE").is_ok_and(|value| !["", "0", "false"].contains(&value.as_str()));
    ensure!(!offline, "it is not cached, and HF_HUB_OFFLINE is set");
    let request = Client::builder()
        .redirect(redirects)
        .timeout(Duration::from_secs(300))
        .build()?
        .request(method, url);
    Ok(match env::var("HF_TOKEN") {
        Ok(token) => request.bearer_auth(token).send()?,
        Err(_) => request.send()?,
    })
}

fn latest_commit(url: &str) -> Result<String> {
    // The header is on the hub's own answer, not on the file server's that it may redirect to.
    let renamed = Policy::custom(|hop| {
        match hop.url().path().contains("/resolve/main/") && hop.previous().len() < 5 {
            true => hop.follow(),
            false => hop.stop(),
        }
    });
    // The hub names the commit even if it lacks that file, as fastText models do.
    let response = request(Method::HEAD, &format!("{url}/main/config.json"), renamed)?;
    match response.headers().get("x-repo-commit").and_then(|commit| commit.to_str().ok()) {
        Some(commit) if commit.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            Ok(commit.to_owned())
        }
        _ => bail!("its answer, {}, names no commit", response.error_for_status()?.status()),
    }
}

/// False if the server has no such file.
fn download(url: &str, path: &Path) -> Result<bool> {
    let dir = path.parent().expect("a file has a folder");
    fs::create_dir_all(dir)?;
    // Hosts that start together fetch it once.
    let turn = fs::File::open(dir)?;
    turn.lock()?;
    if path.exists() {
        return Ok(true);
    }
    let response = request(Method::GET, url, Policy::default())?;
    if response.status() == StatusCode::NOT_FOUND {
        return Ok(false);
    }
    let response = response.error_for_status()?;
    let size = response.content_length().unwrap_or(0);
    if size > 50_000_000 {
        log::info!("downloading {} MB from {url}", size / 1_000_000);
    }
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    let bar = ProgressBar::new(size)
        .with_style(ProgressStyle::with_template("{bar:40} {bytes}/{total_bytes}, {eta} left")?);
    std::io::copy(&mut bar.wrap_read(response), &mut file)?;
    bar.finish_and_clear();
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(true)
}
