//! Validated types refuse bad values however they are made.

use cytofusion_stats::outliers::NormalScale;
use cytofusion_stats::{BinCount, BinCounter, Values};
use serde::de::value::{Error, SeqDeserializer};
use serde::de::{IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer};

use self::Data::{Float, Integer, List};

/// Serialised data in which a struct is the list of its fields, and an option is never absent.
enum Data {
    Integer(u64),
    Float(f64),
    List(Vec<Data>),
}

impl<'de> Deserializer<'de> for Data {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Integer(value) => visitor.visit_u64(value),
            Float(value) => visitor.visit_f64(value),
            List(items) => visitor.visit_seq(SeqDeserializer::new(items.into_iter())),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct
        seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl IntoDeserializer<'_> for Data {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

fn floats(values: &[f64]) -> Data {
    List(values.iter().copied().map(Float).collect())
}

fn out_of_range(given: &str) -> Result<usize, String> {
    Err(format!("the number of bins must be from 2 to 100, not {given}"))
}

#[test]
fn a_bin_count_is_checked_when_deserialised() {
    let read = |bins| BinCount::deserialize(Integer(bins)).map(BinCount::get).map_err(|error| error.to_string());
    assert_eq!([2, 100].map(read), [Ok(2), Ok(100)]);
    assert_eq!([0, 1, 101, 261].map(read), ["0", "1", "101", "261"].map(out_of_range));
}

#[test]
fn a_bin_count_is_serialised_as_a_plain_number() {
    let bins = BinCount::try_from(7).unwrap();
    assert_eq!(std::fmt::from_fn(|formatter| serde::Serialize::serialize(&bins, formatter)).to_string(), "7");
}

#[test]
fn a_bin_count_is_checked_when_parsed() {
    let parse = |text: &str| text.parse().map(BinCount::get).map_err(|error| error.to_string());
    assert_eq!(["2", "100"].map(parse), [Ok(2), Ok(100)]);
    assert_eq!(["-5", "101", "2.5", ""].map(parse), ["-5", "101", "\"2.5\"", "\"\""].map(out_of_range));
}

#[test]
fn a_bin_counter_is_checked_when_deserialised() {
    let read = |exact: &[f64], narrow: &[f64], span: [u64; 2]| {
        let edges = List(vec![floats(exact), floats(narrow)]);
        let spans = List(vec![List(span.map(Integer).into())]);
        let counter = BinCounter::deserialize(List(vec![edges, spans]));
        counter.ok().map(|counter| counter.count(Values::F64(&[0.0, 1.5, 2.5])))
    };
    assert_eq!(read(&[1.0, 2.0], &[1.0, 2.0], [1, 3]), Some(vec![Some(2)]));
    assert_eq!(read(&[2.0, 1.0], &[1.0, 2.0], [1, 3]), None);
    assert_eq!(read(&[1.0, 2.0], &[2.0, 1.0], [1, 3]), None);
    assert_eq!(read(&[1.0, 2.0], &[1.0], [1, 3]), None);
    assert_eq!(read(&[1.0, 2.0], &[1.0, 2.0], [1, 4]), None);
    assert_eq!(read(&[1.0, 2.0], &[1.0, 2.0], [2, 1]), None);
}

#[test]
fn a_normal_scale_is_checked_when_deserialised() {
    let is_accepted = |scale: f64| {
        let ramp = List(vec![Float(0.0), Float(scale), Float(13.0), floats(&[0.0, 0.0]), Float(31.0)]);
        NormalScale::deserialize(ramp).is_ok()
    };
    assert_eq!([0.5, 0.0, -0.5, f64::INFINITY, f64::NAN].map(is_accepted), [true, false, false, false, false]);
}
