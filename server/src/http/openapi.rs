//! The OpenAPI document: what the handlers declare, and what the guard adds to them all.

use serde_json::{Value, json};
use spar_api::ApiError;
use utoipa::{OpenApi, ToSchema};

/// A binary body, as `spar_api::frames` lays it out, or a safetensors file.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub struct Frame(#[allow(dead_code, reason = "it only names a schema")] String);

#[derive(OpenApi)]
#[openapi(
    info(title = "spar", description = "The API of a spar run's server."),
    components(schemas(ApiError, Frame))
)]
struct Base;

pub fn base() -> utoipa::openapi::OpenApi {
    Base::openapi()
}

pub fn finish(routes: &utoipa::openapi::OpenApi) -> String {
    let mut document = json!(routes);
    document["components"]["securitySchemes"] = json!({"token": {"type": "http", "scheme": "bearer"}});
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for (method, operation) in paths.filter_map(Value::as_object_mut).flatten() {
        operation["responses"]["200"]["description"] = json!("Done.");
        operation["responses"]["default"] = json!({
            "description": "Nothing has changed.",
            "content": {"application/json": {"schema": {"$ref": "#/components/schemas/ApiError"}}},
        });
        if method != "get" {
            operation["security"] = json!([{"token": []}]);
        }
    }
    document.to_string()
}
