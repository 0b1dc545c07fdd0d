openapi: 3.1.0
info:
  title: stock-service
  version: "1"
  description: >
    Each change runs once per Idempotency-Key, and publishes one event. After a timeout or a 503, repeat the
    request with the same key. A repeat gets the first answer, a 404 or 409 too.
security:
  - token: []
  - {}
paths:
  /stocks:
    post:
      operationId: createStock
      summary: Create a stock, with quantity 0
      parameters: [{ $ref: "#/components/parameters/IdempotencyKey" }]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [stock_id, product_id]
              properties:
                stock_id: { $ref: "#/components/schemas/ID" }
                product_id: { $ref: "#/components/schemas/ID" }
      responses:
        "201": { $ref: "#/components/responses/Answer" }
        "409": { $ref: "#/components/responses/Problem", description: "exists" }
        default: { $ref: "#/components/responses/Problem" }
  /stocks/{id}/increase:
    parameters: [{ $ref: "#/components/parameters/StockID" }]
    post:
      operationId: increaseStock
      summary: Add to a stock
      parameters: [{ $ref: "#/components/parameters/IdempotencyKey" }]
      requestBody: { $ref: "#/components/requestBodies/Count" }
      responses:
        "200": { $ref: "#/components/responses/Answer" }
        "404": { $ref: "#/components/responses/Problem", description: "not_found" }
        "409": { $ref: "#/components/responses/Problem", description: "over_capacity" }
        default: { $ref: "#/components/responses/Problem" }
  /stocks/{id}/decrease:
    parameters: [{ $ref: "#/components/parameters/StockID" }]
    post:
      operationId: decreaseStock
      summary: Take from a stock
      parameters: [{ $ref: "#/components/parameters/IdempotencyKey" }]
      requestBody: { $ref: "#/components/requestBodies/Count" }
      responses:
        "200": { $ref: "#/components/responses/Answer" }
        "404": { $ref: "#/components/responses/Problem", description: "not_found" }
        "409": { $ref: "#/components/responses/Problem", description: "insufficient_stock" }
        default: { $ref: "#/components/responses/Problem" }
  /stocks/{id}:
    parameters: [{ $ref: "#/components/parameters/StockID" }]
    delete:
      operationId: deleteStock
      summary: Remove a stock. If it is created again, its sequence goes on
      parameters: [{ $ref: "#/components/parameters/IdempotencyKey" }]
      responses:
        "200": { $ref: "#/components/responses/Answer" }
        "404": { $ref: "#/components/responses/Problem", description: "not_found" }
        default: { $ref: "#/components/responses/Problem" }
    get:
      operationId: readStock
      summary: Read the projection
      parameters:
        - name: min_sequence
          in: query
          description: Wait until the projection has applied this stock_sequence.
          schema: { type: integer, format: int64, minimum: 0 }
      responses:
        "200":
          description: The projection's row.
          content:
            application/json:
              schema:
                type: object
                required: [stock_id, product_id, quantity]
                properties:
                  stock_id: { $ref: "#/components/schemas/ID" }
                  product_id: { $ref: "#/components/schemas/ID" }
                  quantity: { type: integer, format: int64 }
        "404": { $ref: "#/components/responses/Problem", description: "not_found" }
        "409": { $ref: "#/components/responses/Problem", description: "projection_parked or sequence_skipped" }
        "503": { $ref: "#/components/responses/Problem", description: "projection_behind or unavailable" }
        default: { $ref: "#/components/responses/Problem" }
components:
  securitySchemes:
    token: { type: http, scheme: bearer, description: "STOCK_TOKEN, if the service has one." }
  parameters:
    StockID: { name: id, in: path, required: true, schema: { $ref: "#/components/schemas/ID" } }
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      required: true
      description: New for each change, and the same for its retries.
      schema: { type: string, minLength: 1, maxLength: 1024 }
  requestBodies:
    Count:
      required: true
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [count]
            properties:
              count: { type: integer, format: int64, minimum: 1 }
  responses:
    Answer:
      description: The stock as this change left it.
      content:
        application/json:
          schema:
            type: object
            required: [stock_id, quantity, stock_sequence]
            properties:
              stock_id: { $ref: "#/components/schemas/ID" }
              quantity: { type: integer, format: int64 }
              stock_sequence: { type: integer, format: int64, description: "The number of the change's event." }
    Problem:
      description: >
        An RFC 9457 problem. Any request can get 400 invalid_request, 401 unauthorized, 403 foreign_host or
        503 unavailable, and a change also 413 too_large or 422 idempotency_key_reused.
      content:
        application/problem+json:
          schema:
            type: object
            required: [type, title, status, code, detail]
            properties:
              type: { type: string, format: uri-reference }
              title: { type: string }
              status: { type: integer }
              code: { type: string, description: "What a client branches on." }
              detail: { type: string }
              waiting_for: { type: integer, format: int64, description: "The sequence that holds up a read." }
  schemas:
    ID: { type: string, minLength: 1, maxLength: 255, description: "Up to 255 bytes, without control characters." }
