//! What every backend must do. The server is tested whenever `QDRANT_URL` is set.

use sangam_mining::Id;
use serde_json::json;

use super::relay::{Holder, Reader};
use super::server::Server;
use super::{Condition, Filter, Index, Mode, Point, Read, Schema, Write};

#[test]
fn embedded() {
    let dir = tempfile::tempdir().unwrap();
    let holder = Holder::try_open(dir.path()).unwrap().unwrap();
    writes(&*holder.embedded);
    reads(&*holder.embedded);
    assert!(Holder::try_open(dir.path()).unwrap().is_none(), "a second writer");
}

#[test]
fn embedded_through_its_holder_and_after_it_left() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("longer than the path of a socket may be ".repeat(4));
    std::fs::create_dir(&dir).unwrap();
    let holder = Holder::try_open(&dir).unwrap().unwrap();
    writes(&*holder.embedded);
    let reader = Reader::new(&dir);
    reads(&reader);
    drop(holder);
    reads(&reader);
}

#[test]
fn server() {
    let Ok(url) = std::env::var("QDRANT_URL") else {
        return eprintln!("skipped: QDRANT_URL is not set");
    };
    let Ok(crate::Location::Server { address, .. }) = url.parse() else {
        panic!("QDRANT_URL is no URL")
    };
    let server = Server::connect(
        &address,
        &format!("test{}", fastrand::u64(..)),
        crate::Layout { shards: Some(2), replicas: None },
    )
    .unwrap();
    writes(&server);
    reads(&server);
}

fn point(id: u128, vector: &[f32], payload: serde_json::Value) -> Point {
    Point { id: Id(id), vector: vector.to_vec(), payload: payload.as_object().unwrap().clone() }
}

fn things() -> Vec<Point> {
    vec![
        point(
            1,
            &[1.0, 0.0],
            json!({"lang": "hin", "score": 0.9, "meta": {"tags": ["नदी", 1, null]}}),
        ),
        point(
            2,
            &[0.5, 0.5],
            json!({"lang": "tam", "score": 0.5, "at": "2026-06-01T08:00:00.000002Z", "sure": true}),
        ),
        point(
            3,
            &[0.0, 1.0],
            json!({"lang": "hin", "score": 0.2, "at": "2026-06-01T08:00:00.000001Z"}),
        ),
    ]
}

fn writes(backend: &dyn Write) {
    let schema = Schema {
        is_revised: false,
        dimensions: Some(2),
        indexes: &[("lang", Index::Keyword), ("score", Index::Number)],
    };
    backend.create("things", &schema).unwrap();
    backend
        .upsert(
            "things",
            vec![point(1, &[0.0, 1.0], json!({"old": true})), point(4, &[1.0, 0.0], json!({}))],
            &Mode::Always,
        )
        .unwrap();
    backend.upsert("things", things(), &Mode::Always).unwrap();
    backend.delete("things", &[Id(4), Id(5)]).unwrap();
    backend.create("things", &schema).unwrap();

    backend.index("things", &[("at", Index::Time), ("sure", Index::Flag)]).unwrap();
    backend.create("absent", &schema).unwrap();
    backend.upsert("absent", things(), &Mode::Always).unwrap();
    backend.remove("absent").unwrap();
    backend.remove("absent").unwrap();
    backend.delete("absent", &[Id(1)]).unwrap();

    backend.create("plain", &Schema::default()).unwrap();
    let write = |value: u32, mode: Mode| {
        backend.upsert("plain", vec![point(1, &[], json!({"value": value}))], &mode).unwrap();
        backend.get("plain", &[Id(1)], false).unwrap()[0].payload["value"].clone()
    };
    let below = |bound| Mode::NewOr(Filter(vec![vec![Condition::Below("value".into(), bound)]]));
    assert_eq!(write(1, below(0.0)), 1, "a new point is written whatever the condition");
    assert_eq!(write(2, Mode::New), 1);
    assert_eq!(write(3, below(1.0)), 1);
    assert_eq!(write(4, below(2.0)), 4);
    backend.flush().unwrap();
}

fn reads(backend: &dyn Read) {
    let all = Filter::default();
    assert_eq!(backend.get("things", &[Id(1), Id(4)], true).unwrap(), things()[..1]);
    let hits = backend.search("things", &[&[1.0, 0.0], &[0.0, 1.0]], &all, 2).unwrap();
    assert_eq!(hits, [[(Id(1), 1.0), (Id(2), 0.5)], [(Id(3), 1.0), (Id(2), 0.5)]]);

    let hindi = Condition::OneOf("lang".into(), vec!["hin".into()]);
    let good = Condition::AtLeast("score".into(), 0.5);
    assert_eq!(
        backend.count("things", &Filter(vec![vec![hindi.clone(), good.clone()]])).unwrap(),
        3
    );
    let both = Filter(vec![vec![hindi], vec![good]]);
    assert_eq!(backend.search("things", &[&[0.0, 1.0]], &both, 9).unwrap(), [[(Id(1), 0.0)]]);

    let after = Condition::After("at".into(), "2026-06-01T08:00:00.000001Z".parse().unwrap());
    for condition in [after, Condition::Is("sure".into())] {
        let (points, _) =
            backend.scroll("things", &Filter(vec![vec![condition]]), None, 9).unwrap();
        assert_eq!(points.iter().map(|point| point.id).collect::<Vec<_>>(), [Id(2)]);
    }

    let (first, next) = backend.scroll("things", &all, None, 2).unwrap();
    let (rest, end) = backend.scroll("things", &all, next, 2).unwrap();
    assert_eq!(
        [first, rest].concat().iter().map(|point| point.id.0).collect::<Vec<_>>(),
        [1, 2, 3]
    );
    assert_eq!(end, None);

    assert_eq!(backend.get("absent", &[Id(1)], false).unwrap(), []);
    assert_eq!(backend.search("absent", &[&[1.0, 0.0]], &all, 1).unwrap(), [[]]);
    assert_eq!(backend.scroll("absent", &all, None, 1).unwrap(), (vec![], None));
    assert_eq!(backend.count("absent", &all).unwrap(), 0);
}
