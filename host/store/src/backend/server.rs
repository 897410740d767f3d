//! A Qdrant server, over gRPC. Once it has been reached, its outages are waited out.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use qdrant_client::qdrant::{self, point_id::PointIdOptions, vector_output};
use qdrant_client::{Payload, Qdrant, QdrantError};
use sangam_mining::Id;
use tokio::runtime::Runtime;

use super::{
    BREADTH, Condition, Filter, Index, LINKS, MAX_SEGMENT_KB, Mode, Point, Read, Schema, Write,
};
use crate::Layout;
use crate::lease::ensure_turn;
use crate::outage::Outage;

/// The first with 4-bit quantization.
const OLDEST_VERSION: [u32; 2] = [1, 18];
// gRPC status codes.
const NOT_FOUND: i32 = 5;
const ALREADY_EXISTS: i32 = 6;
/// Permission denied, unauthenticated.
const REFUSED: [i32; 2] = [7, 16];
/// Cancelled, unknown, deadline exceeded, resource exhausted, aborted, internal, unavailable.
const PASSING: [i32; 7] = [1, 2, 4, 8, 10, 13, 14];

/// All of a shard's writes go through one replica, so that all replicas agree on a conditional one.
const ORDERING: qdrant::WriteOrdering =
    qdrant::WriteOrdering { r#type: qdrant::WriteOrderingType::Medium as i32 };

pub struct Server {
    client: Qdrant,
    runtime: Runtime,
    address: String,
    prefix: String,
    layout: Layout,
}

impl Server {
    /// Collections are named `{prefix}_...`. The API key comes from `QDRANT_API_KEY`.
    pub fn connect(address: &str, prefix: &str, layout: Layout) -> Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        // The client's own version check prints to stdout, which is for data.
        let config = Qdrant::from_url(address)
            .api_key(std::env::var("QDRANT_API_KEY"))
            .keep_alive_while_idle()
            .timeout(Duration::from_secs(120));
        let client = config.skip_compatibility_check().build()?;
        let greeting = async { client.list_collections().await.and(client.health_check().await) };
        let version = runtime.block_on(greeting).map_err(|error| {
            let hint = match &error {
                QdrantError::ResponseError { status } if REFUSED.contains(&(status.code() as i32)) => "Its key goes in QDRANT_API_KEY",
                _ if address.starts_with("https") => "The URL must name its gRPC port, usually 6334, and SSL_CERT_FILE any private authority",
                _ => "The URL must name its gRPC port, usually 6334, with https:// if it has TLS",
            };
            anyhow!("can't use Qdrant at {address}: {}. {hint}", message(&error))
        })?;
        ensure_supported(&version.version)
            .with_context(|| format!("can't use Qdrant at {address}"))?;
        Ok(Self { client, runtime, address: address.to_owned(), prefix: prefix.to_owned(), layout })
    }

    /// `None` if the server answers with the status `tolerated`.
    fn call<T>(
        &self,
        collection: &str,
        tolerated: Option<i32>,
        call: impl AsyncFn(String) -> Result<T, QdrantError>,
    ) -> Result<Option<T>> {
        let name = format!("{}_{collection}", self.prefix);
        let mut outage = Outage::default();
        loop {
            ensure_turn()?;
            let answer = self.runtime.block_on(call(name.clone()));
            ensure_turn()?;
            let error = match answer {
                Ok(answer) => return Ok(Some(answer)),
                Err(error) => error,
            };
            let passing = match &error {
                QdrantError::ResponseError { status }
                    if Some(status.code() as i32) == tolerated =>
                {
                    return Ok(None);
                }
                QdrantError::ResponseError { status } => PASSING.contains(&(status.code() as i32)),
                error => {
                    matches!(error, QdrantError::ResourceExhaustedError { .. } | QdrantError::Io(_))
                }
            };
            if !passing {
                bail!(
                    "Qdrant at {} refused a request on {name}: {}",
                    self.address,
                    message(&error)
                );
            }
            outage.pause(&format!(
                "Qdrant at {} is not answering ({})",
                self.address,
                message(&error)
            ));
        }
    }

    fn write(
        &self,
        collection: &str,
        tolerated: Option<i32>,
        call: impl AsyncFn(String) -> Result<qdrant::PointsOperationResponse, QdrantError>,
    ) -> Result<()> {
        // A successful reply can still say that the wait for the write timed out.
        let applied = async |name| match call(name).await?.result.map(|result| result.status()) {
            Some(qdrant::UpdateStatus::Completed) => Ok(()),
            status => Err(std::io::Error::other(format!("the write ended as {status:?}")).into()),
        };
        self.call(collection, tolerated, applied).map(drop)
    }
}

impl Read for Server {
    fn review(&self, id: Id, point: Option<Point>) -> Result<()> {
        crate::reviews::write(self, id, point)
    }

    fn get(&self, collection: &str, ids: &[Id], with_vector: bool) -> Result<Vec<Point>> {
        let mut points = Vec::new();
        for ids in ids.chunks(1000) {
            let request = |name| {
                qdrant::GetPointsBuilder::new(name, point_ids(ids))
                    .with_payload(true)
                    .with_vectors(with_vector)
            };
            let answer = self.call(collection, Some(NOT_FOUND), async |name| {
                self.client.get_points(request(name)).await
            })?;
            for found in answer.unwrap_or_default().result {
                points.push(point(found)?);
            }
        }
        Ok(points)
    }

    fn search(
        &self,
        collection: &str,
        queries: &[&[f32]],
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Vec<(Id, f32)>>> {
        let mut answers = Vec::new();
        for queries in queries.chunks(64) {
            let request = |name: String| {
                let params = qdrant::SearchParamsBuilder::default()
                    .hnsw_ef(BREADTH as u64)
                    .quantization(qdrant::QuantizationSearchParamsBuilder::default().rescore(true))
                    .build();
                let query = |query: &&[f32]| {
                    let query = qdrant::QueryPointsBuilder::new(&name)
                        .query(query.to_vec())
                        .limit(limit as u64)
                        .params(params.clone());
                    qdrant::QueryPoints { filter: grpc_filter(filter), ..query.build() }
                };
                qdrant::QueryBatchPointsBuilder::new(
                    &name,
                    queries.iter().map(query).collect::<Vec<_>>(),
                )
            };
            let answer = self.call(collection, Some(NOT_FOUND), async |name| {
                self.client.query_batch(request(name)).await
            })?;
            for hits in answer.unwrap_or_default().result {
                answers.push(
                    hits.result
                        .into_iter()
                        .map(|hit| Ok((id(hit.id)?, hit.score)))
                        .collect::<Result<_>>()?,
                );
            }
        }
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
        let request = |name| qdrant::ScrollPoints {
            filter: grpc_filter(filter),
            offset: from.map(|id| id.to_string().into()),
            ..qdrant::ScrollPointsBuilder::new(name).limit(limit as u32).with_payload(true).build()
        };
        let answer = self
            .call(collection, Some(NOT_FOUND), async |name| {
                self.client.scroll(request(name)).await
            })?
            .unwrap_or_default();
        let next = answer.next_page_offset.map(|next| id(Some(next))).transpose()?;
        Ok((answer.result.into_iter().map(point).collect::<Result<_>>()?, next))
    }

    fn count(&self, collection: &str, filter: &Filter) -> Result<usize> {
        let request = |name| qdrant::CountPoints {
            filter: grpc_filter(filter),
            ..qdrant::CountPointsBuilder::new(name).exact(true).build()
        };
        let answer = self.call(collection, Some(NOT_FOUND), async |name| {
            self.client.count(request(name)).await
        })?;
        Ok(answer.and_then(|answer| answer.result).map_or(0, |result| result.count as usize))
    }
}

impl Write for Server {
    fn create(&self, collection: &str, schema: &Schema) -> Result<()> {
        let request = |name| {
            let optimizers = qdrant::OptimizersConfigDiffBuilder::default()
                .default_segment_number(2)
                .indexing_threshold(schema.indexing_threshold_kb() as u64)
                .max_segment_size(MAX_SEGMENT_KB as u64);
            let mut request =
                qdrant::CreateCollectionBuilder::new(name).optimizers_config(optimizers);
            if let Some(replicas) = self.layout.replicas {
                request = request
                    .replication_factor(replicas)
                    .write_consistency_factor(replicas.div_ceil(2));
            }
            if let Some(shards) = self.layout.shards {
                request = request.shard_number(shards);
            }
            match schema.dimensions {
                Some(size) => request
                    .vectors_config(
                        qdrant::VectorParamsBuilder::new(size as u64, qdrant::Distance::Dot)
                            .datatype(qdrant::Datatype::Float16)
                            .on_disk(true),
                    )
                    .hnsw_config(
                        qdrant::HnswConfigDiffBuilder::default()
                            .m(LINKS as u64)
                            .ef_construct(BREADTH as u64),
                    )
                    .quantization_config(
                        qdrant::TurboQuantizationBuilder::new()
                            .bits(qdrant::TurboQuantBitSize::Bits4)
                            .always_ram(true),
                    ),
                // An upsert is all or nothing only within one shard.
                None => {
                    request.vectors_config(qdrant::VectorsConfigBuilder::default()).shard_number(1)
                }
            }
        };
        let info = async |name| self.client.collection_info(name).await;
        let info = self.call(collection, Some(NOT_FOUND), info)?.and_then(|answer| answer.result);
        if info.is_none() {
            self.call(collection, Some(ALREADY_EXISTS), async |name| {
                self.client.create_collection(request(name)).await
            })?;
        }
        // Whoever made it may have died before its indexes.
        let indexed = info.unwrap_or_default().payload_schema;
        let missing = schema.indexes.iter().filter(|(key, _)| !indexed.contains_key(*key));
        self.index(collection, &Vec::from_iter(missing.copied()))
    }

    fn index(&self, collection: &str, indexes: &[(&str, Index)]) -> Result<()> {
        for (key, index) in indexes {
            let kind = match index {
                Index::Keyword => qdrant::FieldType::Keyword,
                Index::Number => qdrant::FieldType::Float,
                Index::Time => qdrant::FieldType::Datetime,
                Index::Flag => qdrant::FieldType::Bool,
            };
            let request =
                |name| qdrant::CreateFieldIndexCollectionBuilder::new(name, *key, kind).wait(true);
            self.write(collection, None, async |name| {
                self.client.create_field_index(request(name)).await
            })?;
        }
        Ok(())
    }

    fn remove(&self, collection: &str) -> Result<()> {
        self.call(collection, Some(NOT_FOUND), async |name| {
            self.client.delete_collection(name).await
        })
        .map(drop)
    }

    fn upsert(&self, collection: &str, points: Vec<Point>, mode: &Mode) -> Result<()> {
        if points.is_empty() {
            return Ok(());
        }
        let convert = |Point { id, vector, payload }| {
            let vectors: qdrant::Vectors = if vector.is_empty() {
                qdrant::NamedVectors::default().into()
            } else {
                vector.into()
            };
            qdrant::PointStruct::new(id.to_string(), vectors, Payload::from(payload))
        };
        let points: Vec<_> = points.into_iter().map(convert).collect();
        let request = |name| {
            let request = qdrant::UpsertPointsBuilder::new(name, points.clone())
                .wait(true)
                .ordering(ORDERING);
            match mode {
                Mode::Always => request,
                Mode::New => request.update_mode(qdrant::UpdateMode::InsertOnly),
                Mode::NewOr(filter) => {
                    request.update_filter(grpc_filter(filter).unwrap_or_default())
                }
            }
        };
        self.write(collection, None, async |name| self.client.upsert_points(request(name)).await)
    }

    fn delete(&self, collection: &str, ids: &[Id]) -> Result<()> {
        let request = |name| {
            qdrant::DeletePointsBuilder::new(name)
                .points(point_ids(ids))
                .wait(true)
                .ordering(ORDERING)
        };
        if ids.is_empty() {
            Ok(())
        } else {
            self.write(collection, Some(NOT_FOUND), async |name| {
                self.client.delete_points(request(name)).await
            })
        }
    }

    /// The server has flushed its log before it answers a write that waits.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    fn is_shared(&self) -> bool {
        true
    }
}

fn ensure_supported(version: &str) -> Result<()> {
    let numbers: Vec<u32> =
        version.split('.').map_while(|part| part.parse().ok()).take(2).collect();
    let [major, minor] = OLDEST_VERSION;
    anyhow::ensure!(
        numbers.first() == Some(&major) && numbers.get(1) >= Some(&minor),
        "it has version {version}, and Sangam needs {major}.{minor} or a later {major}.x"
    );
    Ok(())
}

fn message(error: &QdrantError) -> String {
    match error {
        QdrantError::ResponseError { status } => status.message().to_owned(),
        error => error.to_string(),
    }
}

fn grpc_filter(filter: &Filter) -> Option<qdrant::Filter> {
    let condition = |condition: &Condition| match condition {
        Condition::OneOf(key, values) => qdrant::Condition::matches(key, values.clone()),
        Condition::AtLeast(key, bound) => {
            qdrant::Condition::range(key, qdrant::Range { gte: Some(*bound), ..Default::default() })
        }
        Condition::Below(key, bound) => {
            qdrant::Condition::range(key, qdrant::Range { lt: Some(*bound), ..Default::default() })
        }
        Condition::After(key, time) => {
            let gt = Some(std::time::SystemTime::try_from(*time).expect("any fits on Unix").into());
            qdrant::Condition::datetime_range(
                key,
                qdrant::DatetimeRange { gt, ..Default::default() },
            )
        }
        Condition::Is(key) => qdrant::Condition::matches(key, true),
    };
    let must = filter.0.iter().map(|any| qdrant::Filter::should(any.iter().map(condition)).into());
    (!filter.0.is_empty()).then(|| qdrant::Filter::must(must))
}

fn point(point: qdrant::RetrievedPoint) -> Result<Point> {
    let vector = match point.vectors.and_then(|vectors| vectors.get_vector()) {
        Some(vector_output::Vector::Dense(dense)) => dense.data,
        _ => Vec::new(),
    };
    let payload = point.payload.into_iter().map(|(key, value)| (key, value.into_json())).collect();
    Ok(Point { id: id(point.id)?, vector, payload })
}

fn point_ids(ids: &[Id]) -> Vec<qdrant::PointId> {
    ids.iter().map(|id| id.to_string().into()).collect()
}

fn id(id: Option<qdrant::PointId>) -> Result<Id> {
    match id.and_then(|id| id.point_id_options) {
        Some(PointIdOptions::Uuid(uuid)) => uuid.parse().context("reading a point's id"),
        other => bail!("point {other:?} was not written by Sangam"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_compare_as_numbers() {
        let versions = ["1.9.7", "1.17.3", "1.18.0", "1.100.1-dev", "2.0.0", ""];
        let supported = versions.map(|version| super::ensure_supported(version).is_ok());
        assert_eq!(supported, [false, false, true, true, false, false]);
    }
}
