//! Qdrant in this process: a `qdrant-edge` shard for each collection, in one folder.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, bail};
use qdrant_edge as edge;
use qdrant_edge::{EdgeShard, PointId, PointOperations, UpdateOperation};
use sangam_mining::Id;
use serde_json::{from_value, json};

use super::optimizer::Optimizer;
use super::{
    BREADTH, Condition, Filter, Index, LINKS, MAX_SEGMENT_KB, Mode, Point, Read, Schema, Write,
};
use crate::outage::with_room;

pub const LOCK_FILE: &str = "sangam.lock";

pub struct Embedded {
    dir: PathBuf,
    /// Opened on first use, so that listing pairs doesn't load the sentences.
    shards: Mutex<HashMap<String, Arc<Shard>>>,
    pub(super) optimizer: Optimizer,
    /// Last, so that it is released after the shards have closed.
    _lock: File,
}

pub(super) struct Shard {
    pub edge: EdgeShard,
    unflushed: AtomicBool,
    pub unoptimized: AtomicBool,
    /// How many values of vectors were written since the optimizer last came to it.
    pub backlog: AtomicUsize,
}

impl Embedded {
    /// `None` if another process has the folder. The lock is ours because qdrant-edge repairs
    /// segments before it takes its own.
    pub fn try_open(dir: &Path) -> Result<Option<Self>> {
        let lock = File::options().create(true).append(true).open(dir.join(LOCK_FILE))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self {
                dir: dir.into(),
                shards: Mutex::default(),
                optimizer: Optimizer::default(),
                _lock: lock,
            })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    fn shard(&self, collection: &str, create: Option<&Schema>) -> Result<Option<Arc<Shard>>> {
        let mut shards = self.shards.lock().expect("no panic");
        if !shards.contains_key(collection) {
            let path = self.dir.join("collections").join(collection);
            let load = || -> Result<_> {
                match (path.join("edge_config.json").exists(), create) {
                    (true, _) => Ok(Some(EdgeShard::load(&path, None)?)),
                    (false, Some(schema)) => new_shard(&path, schema).map(Some),
                    (false, None) => Ok(None),
                }
            };
            let Some(edge) = load().with_context(|| format!("opening {}", path.display()))? else {
                return Ok(None);
            };
            shards.insert(
                collection.to_owned(),
                Arc::new(Shard {
                    edge,
                    unflushed: false.into(),
                    unoptimized: false.into(),
                    backlog: 0.into(),
                }),
            );
        }
        Ok(shards.get(collection).cloned())
    }

    fn read<T: Default>(
        &self,
        collection: &str,
        read: impl FnOnce(&EdgeShard) -> Result<T>,
    ) -> Result<T> {
        let answer = self.shard(collection, None)?.map(|shard| read(&shard.edge)).transpose();
        Ok(answer
            .with_context(|| format!("reading {collection} in {}", self.dir.display()))?
            .unwrap_or_default())
    }

    /// `values` counts those of the operation's vectors.
    fn update(&self, collection: &str, operation: PointOperations, values: usize) -> Result<()> {
        let shard = self
            .shard(collection, None)?
            .with_context(|| format!("there is no collection {collection}"))?;
        self.optimizer.keep_pace(&shard.backlog);
        let operation = UpdateOperation::PointOperation(operation);
        let written = with_room(&self.dir, || Ok(shard.edge.update(operation.clone())?));
        shard.unflushed.store(true, Ordering::SeqCst);
        shard.unoptimized.store(true, Ordering::SeqCst);
        shard.backlog.fetch_add(values, Ordering::SeqCst);
        written.with_context(|| format!("writing {collection} in {}", self.dir.display()))
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        self.optimizer.finish();
    }
}

fn new_shard(path: &Path, schema: &Schema) -> Result<EdgeShard> {
    let mut config = edge::EdgeConfig::builder()
        .wal_options(edge::WalOptions { segment_capacity: 4 << 20, ..Default::default() })
        .max_search_threads(std::thread::available_parallelism()?.get().min(4))
        .optimizers(edge::EdgeOptimizersConfig {
            default_segment_number: Some(2),
            indexing_threshold: Some(schema.indexing_threshold_kb()),
            max_segment_size: Some(MAX_SEGMENT_KB),
            ..Default::default()
        });
    if let Some(size) = schema.dimensions {
        let vectors = edge::EdgeVectorParams::builder(size, edge::Distance::Dot)
            .datatype(edge::VectorStorageDatatype::Float16)
            .memory(edge::Memory::Cold)
            .hnsw_config(edge::HnswIndexConfig {
                m: LINKS,
                ef_construct: Some(BREADTH),
                // For a graph that is built in bulk. The default misses twice as many neighbours.
                indexing_effort: Some(edge::IndexingEffort::High),
                ..Default::default()
            })
            .quantization_config(from_value(json!({"turbo": {"bits": "bits4"}}))?);
        config = config.vector(edge::DEFAULT_VECTOR_NAME, vectors.build());
    }
    fs::create_dir_all(path)?;
    let shard = EdgeShard::load(path, Some(config.build()))?;
    add_indexes(&shard, schema.indexes)?;
    Ok(shard)
}

fn add_indexes(shard: &EdgeShard, indexes: &[(&str, Index)]) -> Result<()> {
    for (key, index) in indexes {
        let kind = match index {
            Index::Keyword => edge::PayloadSchemaType::Keyword,
            Index::Number => edge::PayloadSchemaType::Float,
            Index::Time => edge::PayloadSchemaType::Datetime,
            Index::Flag => edge::PayloadSchemaType::Bool,
        };
        let field_name = key.parse().map_err(|_| anyhow!("{key} is no payload key"))?;
        let index = edge::CreateIndex { field_name, field_schema: Some(kind.into()) };
        shard.update(UpdateOperation::FieldIndexOperation(
            edge::FieldIndexOperations::CreateIndex(index),
        ))?;
    }
    Ok(())
}

impl Read for Embedded {
    fn review(&self, id: Id, point: Option<Point>) -> Result<()> {
        crate::reviews::write(self, id, point)
    }

    fn get(&self, collection: &str, ids: &[Id], with_vector: bool) -> Result<Vec<Point>> {
        let request = edge::RetrieveRequest {
            with_vector: Some(with_vector.into()),
            ..edge::RetrieveRequest::new(point_ids(ids))
        };
        self.read(collection, |shard| shard.retrieve(request)?.into_iter().map(point).collect())
    }

    fn search(
        &self,
        collection: &str,
        queries: &[&[f32]],
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Vec<(Id, f32)>>> {
        let filter = edge_filter(filter)?;
        let params: edge::SearchParams =
            from_value(json!({"hnsw_ef": BREADTH, "quantization": {"rescore": true}}))?;
        let request = |query: &&[f32]| edge::QueryRequest {
            query: Some(edge::ScoringQuery::Vector(edge::QueryEnum::Nearest(
                edge::NamedQuery::default_dense(query.to_vec()),
            ))),
            filter: filter.clone(),
            params: Some(params.clone()),
            ..edge::QueryRequest::new(limit)
        };
        let mut answers: Vec<Vec<_>> = self.read(collection, |shard| {
            let mut answers = Vec::new();
            for queries in queries.chunks(64) {
                for hits in shard.query_batch(edge::QueryBatchRequest::new(
                    queries.iter().map(request).collect(),
                ))? {
                    answers.push(
                        hits.iter()
                            .map(|hit| Ok((id(hit.id)?, hit.score)))
                            .collect::<Result<_>>()?,
                    );
                }
            }
            Ok(answers)
        })?;
        answers.resize(queries.len(), Vec::new());
        Ok(answers)
    }

    fn scroll(
        &self,
        collection: &str,
        filter: &Filter,
        from: Option<Id>,
        limit: usize,
    ) -> Result<(Vec<Point>, Option<Id>)> {
        let request = edge::ScrollRequest {
            offset: from.map(point_id),
            limit: Some(limit),
            filter: edge_filter(filter)?,
            ..Default::default()
        };
        self.read(collection, |shard| {
            let (records, next) = shard.scroll(request)?;
            Ok((records.into_iter().map(point).collect::<Result<_>>()?, next.map(id).transpose()?))
        })
    }

    fn count(&self, collection: &str, filter: &Filter) -> Result<usize> {
        self.read(collection, |shard| {
            Ok(shard.count(edge::CountRequest { filter: edge_filter(filter)?, exact: true })?)
        })
    }
}

impl Write for Embedded {
    fn create(&self, collection: &str, schema: &Schema) -> Result<()> {
        with_room(&self.dir, || self.shard(collection, Some(schema)).map(drop))
    }

    fn index(&self, collection: &str, indexes: &[(&str, Index)]) -> Result<()> {
        self.read(collection, |shard| add_indexes(shard, indexes))
    }

    fn remove(&self, collection: &str) -> Result<()> {
        self.optimizer.finish();
        self.shards.lock().expect("no panic").remove(collection);
        // Moved aside first, so that a crash leaves the collection whole or gone.
        let (path, aside) =
            (self.dir.join("collections").join(collection), self.dir.join("removed"));
        _ = fs::remove_dir_all(&aside);
        if path.exists() {
            fs::rename(path, &aside)?;
            fs::remove_dir_all(aside)?;
        }
        Ok(())
    }

    fn upsert(&self, collection: &str, points: Vec<Point>, mode: &Mode) -> Result<()> {
        if points.is_empty() {
            return Ok(());
        }
        let values = points.iter().map(|point| point.vector.len()).sum();
        let persisted = |Point { id, vector, payload }| edge::PointStructPersisted {
            id: point_id(id),
            vector: match vector.is_empty() {
                true => edge::VectorStructPersisted::Named(HashMap::new()),
                false => edge::VectorStructPersisted::Single(vector),
            },
            payload: (!payload.is_empty()).then_some(edge::Payload(payload)),
        };
        let points_op =
            edge::PointInsertOperations::PointsList(points.into_iter().map(persisted).collect());
        let (condition, update_mode) = match mode {
            Mode::Always => {
                return self.update(collection, PointOperations::UpsertPoints(points_op), values);
            }
            Mode::New => (edge::Filter::default(), Some(edge::UpdateMode::InsertOnly)),
            Mode::NewOr(filter) => (edge_filter(filter)?.unwrap_or_default(), None),
        };
        let operation = edge::ConditionalInsertOperation { points_op, condition, update_mode };
        self.update(collection, PointOperations::UpsertPointsConditional(operation), values)
    }

    fn delete(&self, collection: &str, ids: &[Id]) -> Result<()> {
        if ids.is_empty() || self.shard(collection, None)?.is_none() {
            Ok(())
        } else {
            self.update(collection, PointOperations::DeletePoints { ids: point_ids(ids) }, 0)
        }
    }

    fn flush(&self) -> Result<()> {
        with_room(&self.dir, || {
            // The lock is held throughout, so no caller returns while another still flushes its writes.
            let shards = self.shards.lock().expect("no panic");
            for shard in
                shards.values().filter(|shard| shard.unflushed.swap(false, Ordering::SeqCst))
            {
                let flushed = shard
                    .edge
                    .flush()
                    .inspect_err(|_| shard.unflushed.store(true, Ordering::SeqCst));
                flushed.with_context(|| format!("flushing {}", shard.edge.path().display()))?;
            }
            self.optimizer.start(shards.values().cloned().collect());
            Ok(())
        })
    }

    fn is_shared(&self) -> bool {
        false
    }
}

fn edge_filter(filter: &Filter) -> Result<Option<edge::Filter>> {
    let condition = |condition: &Condition| match condition {
        Condition::OneOf(key, values) => json!({"key": key, "match": {"any": values}}),
        Condition::AtLeast(key, bound) => json!({"key": key, "range": {"gte": bound}}),
        Condition::Below(key, bound) => json!({"key": key, "range": {"lt": bound}}),
        Condition::After(key, time) => json!({"key": key, "range": {"gt": time}}),
        Condition::Is(key) => json!({"key": key, "match": {"value": true}}),
    };
    let must: Vec<_> = filter
        .0
        .iter()
        .map(|any| json!({"should": any.iter().map(condition).collect::<Vec<_>>()}))
        .collect();
    Ok(if must.is_empty() { None } else { Some(from_value(json!({"must": must}))?) })
}

fn point(record: edge::Record) -> Result<Point> {
    let vector = match record.vector {
        Some(edge::VectorStructInternal::Single(vector)) => vector,
        _ => Vec::new(),
    };
    Ok(Point { id: id(record.id)?, vector, payload: record.payload.unwrap_or_default().0 })
}

fn point_id(id: Id) -> PointId {
    PointId::Uuid(uuid::Uuid::from_u128(id.0))
}

fn point_ids(ids: &[Id]) -> Vec<PointId> {
    ids.iter().copied().map(point_id).collect()
}

fn id(id: PointId) -> Result<Id> {
    match id {
        PointId::Uuid(uuid) => Ok(Id(uuid.as_u128())),
        PointId::NumId(number) => bail!("point {number} was not written by Sangam"),
    }
}
