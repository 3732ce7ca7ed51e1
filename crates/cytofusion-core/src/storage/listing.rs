//! Keeping keys that are no files out of a bucket's listings.
//!
//! `object_store` takes a folder's marker (`cells.parquet/`) for an empty file, and fails a whole listing on one key
//! that it cannot use, such as `images//a.tif`. Both can only be told in the server's answer.

use std::sync::LazyLock;

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, SpawnedReqwestConnector,
};
use object_store::path::Path as Key;
use regex::{Captures, Regex};

#[derive(Debug)]
pub(super) struct Tidying<T>(pub T);

impl HttpConnector for Tidying<SpawnedReqwestConnector> {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Tidying(self.0.connect(options)?)))
    }
}

#[async_trait]
impl HttpService for Tidying<HttpClient> {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_listing = request.uri().query().is_some_and(|query| query.contains("list-type=2"));
        let response = self.0.execute(request).await?;
        if !is_listing {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        Ok(HttpResponse::from_parts(head, without_odd_keys(&String::from_utf8_lossy(&body.bytes().await?)).into()))
    }
}

/// Removes from a listing the odd keys: folder markers, and keys that `object_store` cannot use. An odd key of a
/// Parquet file stays, and fails the listing by name, since its cells must not go missing unseen.
fn without_odd_keys(listing: &str) -> String {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)<Contents>.*?<Key>(.*?)</Key>.*?</Contents>|<CommonPrefixes>\s*<Prefix>(.*?)/</Prefix>\s*</CommonPrefixes>")
            .expect("a valid pattern")
    });
    static CONTROL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("&#(x1?[[:xdigit:]]|[12]?[0-9]|3[01]);").expect("a valid pattern"));
    let tidy = |entry: &Captures| {
        let key = entry.get(1).or(entry.get(2)).map_or("", |key| key.as_str());
        let is_odd = key.ends_with('/') || Key::parse(key).is_err() || CONTROL.is_match(key);
        if is_odd && !key.ends_with(".parquet") { String::new() } else { entry[0].into() }
    };
    ENTRY.replace_all(listing, tidy).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_and_odd_keys_go_and_files_stay() {
        let entry = |key: &&str| format!("<Contents><Key>{key}</Key><Size>0</Size></Contents>");
        let listing = |keys: &[&str]| keys.iter().map(entry).collect::<String>();
        let all = [
            "a/cells.parquet/",
            "a/cells.parquet/0.parquet",
            "a//b.tif",
            "a/../c",
            "Icon&#13;",
            "a&#39;s",
            "b//c.parquet",
        ];
        assert_eq!(
            without_odd_keys(&listing(&all)),
            listing(&["a/cells.parquet/0.parquet", "a&#39;s", "b//c.parquet"])
        );
        let folders = |name| format!("<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>");
        assert_eq!(without_odd_keys(&(folders("a//") + &folders("a/b/"))), folders("a/b/"));
    }
}
