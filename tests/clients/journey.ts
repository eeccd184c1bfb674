// A user's first calls through the generated TypeScript types. `make clients` generates them and runs this.

import assert from "node:assert/strict";
import createClient from "openapi-fetch";
import type { components, paths } from "./schema.js";

type Schemas = components["schemas"];

const client = createClient<paths>({
  baseUrl: process.env.FOLDWISE_URL,
  headers: { Authorization: `Bearer ${process.env.FOLDWISE_API_KEY}` },
});
// The outcome is `stays` exactly when the dose is low, and a wide gap lies between low and high.
const rows = Array.from({ length: 60 }, (_, row) => `${(row % 10) + 100 * (row % 2)},${row % 2 ? "leaves" : "stays"}`);

async function upload(): Promise<Schemas["Data"]> {
  const { data, error } = await client.POST("/v1/datasets", {
    body: { file: ["dose,outcome", ...rows].join("\n") },
    bodySerializer({ file }) {
      const form = new FormData();
      form.set("file", new Blob([file]), "doses.csv");
      return form;
    },
  });
  assert.ok(data, error?.detail);
  assert.deepEqual(data.columns.map((column) => column.type), ["number", "category"]);
  return { dataset: data.id };
}

async function evaluate(data: Schemas["Data"]): Promise<void> {
  const accepted = await client.POST("/v1/evaluations", {
    params: { header: { prefer: "respond-async" } },
    body: {
      data,
      target: "outcome",
      models: [{ type: "svm", params: { kernel: "linear" } }, { type: "random_forest", params: { n_estimators: 5 } }],
      cv: { strategy: "kfold", n_splits: 3 },
      metrics: ["accuracy"],
    },
  });
  assert.equal(accepted.response.status, 202, accepted.error?.detail);
  const params = { path: { id: accepted.data!.id }, header: { prefer: "wait=1" } };
  let evaluation: Schemas["Evaluation"] | undefined;
  do evaluation = (await client.GET("/v1/evaluations/{id}", { params })).data;
  while (evaluation?.status === "queued" || evaluation?.status === "running");
  assert.deepEqual(evaluation?.result?.models.map((model) => model.metrics.accuracy.scores), [[1, 1, 1], [1, 1, 1]]);
}

async function readError(data: Schemas["Data"]): Promise<void> {
  const { error } = await client.POST("/v1/evaluations", {
    // @ts-expect-error A forest has no kernel, and the types know it as well as the service does.
    body: { data, target: "outcome", models: [{ type: "random_forest", params: { kernel: "linear" } }] },
  });
  const problem: Schemas["Problem"] | undefined = error;
  assert.equal(problem?.code, "invalid_request");
  assert.equal(problem.errors[0].pointer, "/models/0/params/kernel");
}

const data = await upload();
await evaluate(data);
await readError(data);
