//! Lets any number of processes read an embedded store that only one can have open.
//!
//! Whoever holds the folder answers the others on a Unix socket inside it, so the folder's
//! permissions guard it. If the holder leaves, a reader takes the folder itself, and gives it up
//! when a writer asks by locking a file.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use sangam_mining::Id;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};

use super::embedded::Embedded;
use super::{Filter, Point, Read};

const SOCKET: &str = "readers.sock";
const WRITER: &str = "writer.lock";
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(50);

/// An open folder that answers other processes until it is dropped.
pub struct Holder {
    pub embedded: Arc<Embedded>,
    served: Arc<RwLock<Option<Arc<Embedded>>>>,
    dir: PathBuf,
    /// Last, so that the next writer finds the folder closed.
    _writer: Option<File>,
}

pub struct Reader {
    dir: PathBuf,
    holder: Arc<Mutex<Option<Holder>>>,
}

#[derive(Serialize, Deserialize)]
enum Request {
    Get(Vec<Id>, bool),
    Search(Vec<Vec<f32>>, Filter, usize),
    Scroll(Filter, Option<Id>, usize),
    Count(Filter),
    Review(Id, Option<Point>),
}

impl Holder {
    /// Takes the folder to write in, once any reader has let it go.
    pub fn for_writing(dir: &Path) -> Result<Self> {
        fs::create_dir_all(dir)?;
        let writer = File::options().create(true).append(true).open(dir.join(WRITER))?;
        let (start, mut is_ours) = (Instant::now(), false);
        // A writer that is ending gets a moment, and a reader time to close a large store.
        while start.elapsed() < if is_ours { PATIENCE } else { Duration::from_secs(5) } {
            is_ours = is_ours || writer.try_lock().is_ok();
            if is_ours && let Some(mut holder) = Self::try_open(dir)? {
                holder._writer = Some(writer);
                return Ok(holder);
            }
            thread::sleep(POLL);
        }
        bail!(
            "another process has it open. A folder takes one writer at a time; several need a Qdrant server"
        )
    }

    pub(super) fn try_open(dir: &Path) -> Result<Option<Self>> {
        let Some(embedded) = Embedded::try_open(dir)?.map(Arc::new) else { return Ok(None) };
        let served = Arc::new(RwLock::new(Some(embedded.clone())));
        _ = fs::remove_file(dir.join(SOCKET));
        match at_socket(dir, |path| UnixListener::bind(path)) {
            Ok(listener) => {
                let served = served.clone();
                thread::spawn(move || {
                    for stream in listener.incoming().flatten() {
                        if served.read().expect("no panic").is_none() {
                            break;
                        }
                        let served = served.clone();
                        thread::spawn(move || serve(&stream, &served));
                    }
                });
            }
            Err(error) => log::warn!(
                "other processes can't read {} while this one runs: {error}",
                dir.display()
            ),
        }
        Ok(Some(Self { embedded, served, dir: dir.into(), _writer: None }))
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        // That can take minutes, and readers are answered meanwhile.
        self.embedded.optimizer.finish();
        self.served.write().expect("no panic").take();
        // Wakes the listener, which then leaves.
        _ = at_socket(&self.dir, |path| UnixStream::connect(path));
        _ = fs::remove_file(self.dir.join(SOCKET));
    }
}

fn serve(mut stream: &UnixStream, served: &RwLock<Option<Arc<Embedded>>>) -> Result<()> {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line)?;
    let (collection, request): (String, Request) = serde_json::from_str(&line)?;
    ensure!(collection.chars().all(|char| char.is_ascii_alphanumeric() || char == '_'));
    let answer = answer(
        served.read().expect("no panic").as_deref().context("closed")?,
        &collection,
        &request,
    );
    Ok(stream.write_all(&serde_json::to_vec(&answer.map_err(|error| format!("{error:#}")))?)?)
}

fn answer(embedded: &Embedded, collection: &str, request: &Request) -> Result<Value> {
    Ok(match request {
        Request::Get(ids, with_vector) => to_value(embedded.get(collection, ids, *with_vector)?)?,
        Request::Search(queries, filter, limit) => {
            let queries: Vec<&[f32]> = queries.iter().map(Vec::as_slice).collect();
            to_value(embedded.search(collection, &queries, filter, *limit)?)?
        }
        Request::Scroll(filter, from, limit) => {
            to_value(embedded.scroll(collection, filter, *from, *limit)?)?
        }
        Request::Count(filter) => to_value(embedded.count(collection, filter)?)?,
        Request::Review(id, point) => embedded.review(*id, point.clone()).map(|()| Value::Null)?,
    })
}

/// Whether a writer has the folder, or waits for it.
fn is_wanted(dir: &Path) -> bool {
    File::open(dir.join(WRITER)).is_ok_and(|file| file.try_lock_shared().is_err())
}

/// A socket's path may have about 100 bytes, so on Linux it goes through a handle on the folder.
fn at_socket<T>(
    dir: &Path,
    action: impl FnOnce(&Path) -> std::io::Result<T>,
) -> std::io::Result<T> {
    let handle = File::open(dir)?;
    let short = PathBuf::from(format!("/proc/self/fd/{}", handle.as_raw_fd()));
    action(&if cfg!(target_os = "linux") { &short } else { dir }.join(SOCKET))
}

impl Reader {
    pub fn new(dir: &Path) -> Self {
        let reader = Self { dir: dir.into(), holder: Arc::default() };
        let (dir, holder) = (reader.dir.clone(), Arc::downgrade(&reader.holder));
        thread::spawn(move || {
            while holder.strong_count() > 0 {
                if is_wanted(&dir)
                    && let Some(holder) = holder.upgrade()
                {
                    holder.lock().expect("no panic").take();
                }
                thread::sleep(POLL);
            }
        });
        reader
    }

    fn call<T: DeserializeOwned>(&self, collection: &str, request: Request) -> Result<T> {
        let mut holder = self.holder.lock().expect("no panic");
        let start = Instant::now();
        loop {
            if holder.is_none() && !is_wanted(&self.dir) {
                *holder = Holder::try_open(&self.dir)?;
            }
            if let Some(holder) = &*holder {
                return Ok(serde_json::from_value(answer(
                    &holder.embedded,
                    collection,
                    &request,
                )?)?);
            }
            match self.ask(collection, &request) {
                Ok(answer) => return answer.map_err(|error| anyhow!(error)),
                // The holder is starting or leaving.
                Err(_) if start.elapsed() < PATIENCE => thread::sleep(POLL),
                Err(error) => {
                    return Err(error.context(format!(
                        "another process has {} open and does not answer",
                        self.dir.display()
                    )));
                }
            }
        }
    }

    fn ask<T: DeserializeOwned>(
        &self,
        collection: &str,
        request: &Request,
    ) -> Result<Result<T, String>> {
        let mut stream = at_socket(&self.dir, |path| UnixStream::connect(path))?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all((serde_json::to_string(&(collection, request))? + "\n").as_bytes())?;
        Ok(serde_json::from_reader(BufReader::new(stream))?)
    }
}

impl Read for Reader {
    fn review(&self, id: Id, point: Option<Point>) -> Result<()> {
        self.call("", Request::Review(id, point))
    }

    fn get(&self, collection: &str, ids: &[Id], with_vector: bool) -> Result<Vec<Point>> {
        self.call(collection, Request::Get(ids.to_vec(), with_vector))
    }

    fn search(
        &self,
        collection: &str,
        queries: &[&[f32]],
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Vec<(Id, f32)>>> {
        self.call(
            collection,
            Request::Search(
                queries.iter().map(|query| query.to_vec()).collect(),
                filter.clone(),
                limit,
            ),
        )
    }

    fn scroll(
        &self,
        collection: &str,
        filter: &Filter,
        from: Option<Id>,
        limit: usize,
    ) -> Result<(Vec<Point>, Option<Id>)> {
        self.call(collection, Request::Scroll(filter.clone(), from, limit))
    }

    fn count(&self, collection: &str, filter: &Filter) -> Result<usize> {
        self.call(collection, Request::Count(filter.clone()))
    }
}
