//! Holding our requests, and the stand-in's replies, to GitHub's published description of its API.
//!
//! A request must be whole. A reply may leave fields out, but each that it has must be GitHub's.

use std::fs;

use serde_json::{Value, json};

use super::hub::Exchange;
use super::{following, opening};

struct Description(Value);

impl Description {
    fn resolve<'a>(&'a self, value: &'a Value) -> &'a Value {
        value["$ref"]
            .as_str()
            .map_or(value, |reference| self.resolve(self.0.pointer(&reference[1..]).unwrap()))
    }

    /// The operation whose path has the most fixed parts in common with `path`.
    fn operation(&self, method: &str, path: &str) -> Option<&Value> {
        let parts: Vec<_> = path.split('/').collect();
        let fits = |template: &str| {
            let wanted: Vec<_> = template.split('/').collect();
            wanted.len() == parts.len()
                && wanted
                    .iter()
                    .zip(&parts)
                    .all(|(segment, part)| segment.starts_with('{') || segment == part)
        };
        let paths = self.0["paths"].as_object()?.iter().filter(|(template, _)| fits(template));
        paths
            .min_by_key(|(template, _)| template.matches('{').count())?
            .1
            .get(method.to_lowercase())
    }

    fn properties<'a>(&'a self, schema: &'a Value, name: &str) -> Option<&'a Value> {
        let schema = self.resolve(schema);
        let mut parts = schema["allOf"].as_array().into_iter().flatten();
        schema["properties"]
            .get(name)
            .or_else(|| parts.find_map(|part| self.properties(part, name)))
    }

    fn check(&self, schema: &Value, value: &Value, is_whole: bool) -> Result<(), String> {
        let schema = self.resolve(schema);
        let fail = |why: &str| Err(format!("{value} {why}"));
        if value.is_null() {
            return if schema["nullable"] == true { Ok(()) } else { fail("is not allowed") };
        }
        if let Some(choices) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
            let fits = choices.iter().any(|choice| self.check(choice, value, is_whole).is_ok());
            return if fits { Ok(()) } else { fail("fits none of its forms") };
        }
        let has_its_type = match schema["type"].as_str().unwrap_or("object") {
            "string" => value.is_string(),
            "integer" => value.is_u64(),
            "boolean" => value.is_boolean(),
            "array" => value.is_array(),
            _ => value.is_object(),
        };
        if !has_its_type
            || schema["enum"].as_array().is_some_and(|allowed| !allowed.contains(value))
        {
            return fail(&format!("is no {} {}", schema["type"], schema["enum"]));
        }
        let mut required = schema["required"].as_array().into_iter().flatten();
        if let Some(name) =
            required.find(|name| is_whole && value.get(name.as_str().unwrap()).is_none())
        {
            return fail(&format!("lacks {name}"));
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            let schema =
                self.properties(schema, name).ok_or(format!("there is no field {name}"))?;
            self.check(schema, field, is_whole).map_err(|why| format!("{name}: {why}"))?;
        }
        for item in value.as_array().into_iter().flatten() {
            self.check(&schema["items"], item, is_whole)?;
        }
        Ok(())
    }

    fn admit(&self, Exchange { request, status, reply }: &Exchange) -> Result<(), String> {
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let operation =
            self.operation(&request.method, path).ok_or("there is no such operation")?;
        for (name, _) in query.split('&').filter_map(|pair| pair.split_once('=')) {
            let mut known = operation["parameters"].as_array().into_iter().flatten();
            known
                .find(|parameter| self.resolve(parameter)["name"] == name)
                .ok_or(format!("it takes no {name}"))?;
        }
        let schema =
            |body: &Value| self.resolve(body)["content"]["application/json"].get("schema").cloned();
        if request.method != "GET" {
            self.check(
                &schema(&operation["requestBody"]).ok_or("it takes no body")?,
                &request.json(),
                true,
            )?;
        }
        match operation["responses"].get(status.to_string()) {
            Some(response) => {
                schema(response).map_or(Ok(()), |schema| self.check(&schema, reply, false))
            }
            // The description leaves out the errors that any request can get.
            None if *status >= 400 => Ok(()),
            None => Err(format!("it never answers {status}")),
        }
    }
}

#[test]
#[ignore = "needs GitHub's OpenAPI description in DEV_AGENT_TEST_GITHUB_API"]
fn requests_and_replies_are_as_github_describes_them() {
    let text = fs::read_to_string(std::env::var("DEV_AGENT_TEST_GITHUB_API").unwrap()).unwrap();
    let description = Description(serde_json::from_str(&text).unwrap());
    let stories = [
        opening::refusals,
        following::a_round_of_fixes,
        following::obstacles,
        following::a_narrow_token,
    ];
    let all: Vec<_> = stories.iter().flat_map(|story| story().state().exchanges.clone()).collect();
    for exchange in all.iter().filter(|exchange| exchange.request.path != "/graphql") {
        let Exchange { request, .. } = exchange;
        assert_eq!(description.admit(exchange), Ok(()), "{} {}", request.method, request.path);
    }

    let mut wrong = all.into_iter().find(|exchange| exchange.status == 201).unwrap();
    wrong.reply["mergeable"] = json!("yes");
    assert!(description.admit(&wrong).is_err());
}
