openapi: 3.1.0
info:
  title: Trimtab
  version: 0.2.0
  license: {name: MIT OR Apache-2.0, identifier: MIT OR Apache-2.0}
  description: >-
    The HTTP API of `trimtab run`; the pages of the console, at `/` and under `/console/`, are no part of it.
    Answers may gain fields. A host without `--token-file` listens on loopback only and
    asks for no token. Any request can meet 431 (a head over 64 KiB) or 503 (too many connections) before it is routed.
servers:
  - url: http://127.0.0.1:7410
security:
  - admin: []
  - push: []
tags:
  - {name: host, description: Health and reloading}
  - {name: data, description: Samples and events}
  - {name: decisions, description: What was decided and why}
  - {name: controls, description: Steering by hand}
  - {name: pools, description: Tickets and rankings}

paths:
  /metrics:
    get:
      operationId: getMetrics
      tags: [host]
      summary: The gauges, in Prometheus's text format
      security: []
      responses:
        "200": {description: The page., content: &text {text/plain: {schema: {type: string}}}}
        "403": &forbidden {$ref: "#/components/responses/Forbidden"}
        "500": &failed {$ref: "#/components/responses/Failed"}
        "503": &unavailable {$ref: "#/components/responses/Unavailable"}
  /-/healthy:
    get:
      operationId: getHealthy
      tags: [host]
      summary: Whether the host runs
      security: []
      responses:
        "200": {description: It does., content: *text}
        "403": *forbidden
  /-/ready:
    get:
      operationId: getReady
      tags: [host]
      summary: Whether the host can store its state
      security: []
      responses:
        "200": {description: "It can, as leader or standby.", content: *text}
        "403": *forbidden
        "503": {description: Why it cannot., content: *text}
  /-/leader:
    get:
      operationId: getLeader
      tags: [host]
      summary: Whether this replica acts
      security: []
      responses:
        "200": {description: "It holds the lease, or runs without one.", content: *text}
        "403": *forbidden
        "503": *unavailable
  /-/reload:
    post: &reload
      operationId: reload
      tags: [host]
      summary: Load the policies again
      security: &admin [{admin: []}]
      parameters:
        - {name: team, in: query, description: "Answer for this team only, whatever faults others have.", schema: {type: string}}
      responses:
        "200":
          description: What changed.
          content: {application/json: {schema: {$ref: "#/components/schemas/Changes"}}}
        "400": &bad {$ref: "#/components/responses/Bad"}
        "401": &unauthorized {$ref: "#/components/responses/Unauthorized"}
        "403": *forbidden
        "404": {description: There is no such team., content: &error {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
        "500": {description: The errors. The last good set keeps running., content: *text}
    put: {<<: *reload, operationId: reloadByPut}

  /api/v1/samples:
    post:
      operationId: pushSamples
      tags: [data]
      summary: Send samples
      description: The format is told from the content. The body may be gzipped. A bad batch is refused whole.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - $ref: "#/components/schemas/Sample"
                - {type: array, items: {$ref: "#/components/schemas/Sample"}}
          application/jsonl: &lines {schema: {type: string, description: One JSON object a line.}}
          text/plain: {schema: {type: string}, example: 'jobs_waiting{queue="email"} 120'}
          application/openmetrics-text: {schema: {type: string}}
      responses:
        "200":
          description: The batch was taken.
          content:
            application/json:
              schema:
                type: object
                required: [accepted, unread]
                properties:
                  accepted: &count {type: integer, minimum: 0}
                  unread: {<<: *count, description: Dropped because no policy reads them.}
        "400": *bad
        "401": *unauthorized
        "403": *forbidden
        "408": &slow {$ref: "#/components/responses/Slow"}
        "413": &large {$ref: "#/components/responses/Large"}
        "415": &encoding {description: The `Content-Encoding` is not gzip.}
        "503": *unavailable
  /api/v1/events:
    post:
      operationId: pushEvents
      tags: [data]
      summary: Report jobs, sessions and instances
      description: The body may be gzipped. A bad batch is refused whole. A repeated event changes nothing.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - $ref: "#/components/schemas/Event"
                - {type: array, items: {$ref: "#/components/schemas/Event"}}
          application/jsonl: *lines
      responses:
        "200":
          description: The batch is stored.
          content:
            application/json:
              schema: {type: object, required: [accepted], properties: {accepted: *count}}
        "400": *bad
        "401": *unauthorized
        "403": *forbidden
        "408": *slow
        "413": *large
        "415": *encoding
        "429":
          description: The host tracks as many jobs, sessions and instances as it can.
          content: *error
        "503": *unavailable
  /api/v1/write:
    post:
      operationId: remoteWrite
      tags: [data]
      summary: Prometheus remote write 1.0 and 2.0
      requestBody:
        required: true
        description: >-
          In Snappy's block format: a `prometheus.WriteRequest`, or an `io.prometheus.write.v2.Request` if `proto=` in the
          `Content-Type` names that.
        content: {application/x-protobuf: {}}
      responses:
        "204": {description: The samples were taken.}
        "400": {description: "The body is malformed, or some samples were left out and the rest taken.", content: *error}
        "401": *unauthorized
        "403": *forbidden
        "408": *slow
        "413": *large
        "415": {description: "Another message, or another compression.", content: *error}
        "503": *unavailable
  /api/v1/otlp/v1/metrics:
    post:
      operationId: exportMetrics
      tags: [data]
      summary: OpenTelemetry's metrics, by OTLP over HTTP
      requestBody:
        required: true
        description: An `ExportMetricsServiceRequest`, which may be gzipped.
        content: {application/x-protobuf: {}, application/json: {schema: {type: object, additionalProperties: true}}}
      responses:
        "200":
          description: An `ExportMetricsServiceResponse` in the same encoding. Its `partialSuccess` tells of points that were left out.
          content: {application/x-protobuf: {}, application/json: {schema: {type: object, additionalProperties: true}}}
        "400": {description: The body is malformed., content: *error}
        "401": *unauthorized
        "403": *forbidden
        "408": *slow
        "413": *large
        "415": {description: "Another `Content-Type`, or a `Content-Encoding` that is not gzip."}
        "503": *unavailable

  /api/v1/status:
    get:
      operationId: getStatus
      tags: [decisions]
      summary: One line on each policy, trouble first
      responses:
        "200":
          description: The host at a glance.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        "401": *unauthorized
        "403": *forbidden
        "503": *unavailable
  /api/v1/explain/{name}:
    get:
      operationId: explain
      tags: [decisions]
      summary: Why a policy did what it did, or where the number of a metric comes from
      parameters:
        - {name: name, in: path, required: true, description: "`NAME`, `KIND/NAME` or `metric/NAME`.", schema: {type: string}}
        - {name: at, in: query, description: A past moment., schema: &moment {$ref: "#/components/schemas/Moment"}}
        - &label {$ref: "#/components/parameters/Label"}
        - {name: inputs, in: query, description: "For a policy, also trace what it read.", schema: {type: boolean}}
      responses:
        "200":
          description: The explanation of a policy, or the trace of a metric.
          content:
            application/json:
              schema: {oneOf: [$ref: "#/components/schemas/Explanation", $ref: "#/components/schemas/Trace"]}
        "400": *bad
        "401": *unauthorized
        "403": *forbidden
        "404": {description: "The name is unknown or ambiguous, or the history lacks that moment.", content: *error}
        "503": *unavailable
  /api/v1/eval:
    post:
      operationId: eval
      tags: [decisions]
      summary: Evaluate an expression on the host's policies and data
      description: It runs in the sandbox, on a copy of the samples, and changes nothing.
      security: *admin
      parameters:
        - {name: at, in: query, description: A moment that the samples still reach back to., schema: *moment}
        - *label
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [expression]
              additionalProperties: false
              properties:
                expression: {type: string, examples: [backlog / workers]}
                team: {type: [string, "null"], description: Whose names and functions it uses.}
                with: {type: object, additionalProperties: true, description: "Values for names, which come before any definition."}
      responses:
        "200":
          description: It was evaluated, though perhaps to no result.
          content: {application/json: {schema: {$ref: "#/components/schemas/Evaluation"}}}
        "400":
          description: It does not compile, a name has no value or is not collected, or it rests on too many series.
          content: *error
        "401": *unauthorized
        "403": *forbidden
        "404": {description: The samples no longer reach back to that moment., content: *error}
        "408": *slow
        "413": *large
        "503": *unavailable
  /api/v1/decisions:
    get:
      operationId: listDecisions
      tags: [decisions]
      summary: The stored decisions, oldest first
      parameters:
        - {name: kind, in: query, schema: &kind {$ref: "#/components/schemas/Kind"}}
        - {name: name, in: query, schema: {type: string}}
        - {name: team, in: query, description: Only those of this team's policies., schema: {type: string}}
        - {name: event, in: query, schema: &event {$ref: "#/components/schemas/DecisionEvent"}}
        - *label
        - {name: from, in: query, schema: *moment}
        - {name: to, in: query, schema: *moment}
        - {name: after, in: query, description: The `next` of the last page., schema: {type: integer}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}}
        - {name: order, in: query, schema: {enum: [oldest, newest], default: oldest}}
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: object
                required: [decisions, next]
                properties:
                  decisions: {type: array, items: {$ref: "#/components/schemas/Decision"}}
                  next: {type: [integer, "null"], description: Null on the last page.}
        "400": *bad
        "401": *unauthorized
        "403": *forbidden
        "500": *failed
  /api/v1/targets/{name}:
    get:
      operationId: getTarget
      tags: [decisions]
      summary: The capacities of a target
      parameters: [&name {$ref: "#/components/parameters/Name"}, &labels {$ref: "#/components/parameters/Labels"}]
      responses:
        "200":
          description: The known capacities with those labels. If there is exactly one, its fields also stand at the top.
          content: {application/json: {schema: {$ref: "#/components/schemas/Target"}}}
        "400": *bad
        "401": *unauthorized
        "403": *forbidden
        "404": &missing {$ref: "#/components/responses/Missing"}
        "503": {description: "The capacity is not known, or is still a guess. It is never given as 0.", content: *error}
  /api/v1/targets/{name}/pause:
    post: &control
      operationId: pauseTarget
      tags: [controls]
      summary: Hold every change of a target
      security: *admin
      parameters:
        - *name
        - &for {name: for, in: query, description: For how long., schema: {type: string, examples: [2h]}}
        - &reason {name: reason, in: query, description: One line., schema: {type: string, maxLength: 200}}
      responses:
        "200":
          description: It is in effect, and stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}
        "400": *bad
        "401": *unauthorized
        "403": *forbidden
        "404": *missing
        "409": &pointless {description: "As things stand it cannot be done, or would do nothing.", content: *error}
        "503": *unavailable
  /api/v1/targets/{name}/set:
    post:
      <<: *control
      operationId: setTarget
      summary: Hold a target at a size
      parameters:
        - *name
        - {name: size, in: query, required: true, schema: {type: integer, minimum: 0, maximum: 1000000}}
        - &lasting {<<: *for, required: true}
        - *label
        - *reason
  /api/v1/targets/{name}/resume:
    post:
      <<: *control
      operationId: resumeTarget
      summary: End a pause and the sizes that were set
      parameters: [*name, {name: only, in: query, schema: {enum: [pause, set]}}, *label, *reason]
  /api/v1/silence/{name}:
    post:
      <<: *control
      operationId: silence
      summary: Hold back the messages of an alert or a watchdog
      parameters: [*name, *lasting, *label, *reason]
  /api/v1/unsilence/{name}:
    post: {<<: *control, operationId: unsilence, summary: "End silences, and send what still fires", parameters: [*name, *label, *reason]}
  /api/v1/forget/{name}:
    post: {<<: *control, operationId: forget, summary: End the silent series of a policy or a metric, parameters: [*name, *label, *reason]}
  /api/v1/changes:
    get:
      operationId: listChanges
      tags: [controls]
      summary: The loads that changed the files, newest first
      security: *admin
      parameters:
        - &owner {name: team, in: query, description: Only this team's files. Empty for the administrator's., schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: At most 200.
          content:
            application/json:
              schema:
                type: object
                required: [changes, rollbacks]
                properties:
                  changes: {type: array, items: {$ref: "#/components/schemas/Revision"}}
                  rollbacks: &rollbacks {type: array, items: {$ref: "#/components/schemas/Rollback"}}
        "400": *bad
        "401": *unauthorized
        "403": *forbidden
  /api/v1/rollback:
    post: &rollback
      operationId: rollBack
      tags: [controls]
      summary: Run the policies of before the last change, until the files next change
      security: *admin
      parameters:
        - *owner
        - {name: hash, in: query, description: Refuse unless the policies in force have this one., schema: {type: string}}
        - *reason
      responses:
        "200":
          description: What changed.
          content: {application/json: {schema: {$ref: "#/components/schemas/Changes"}}}
        "400": *bad
        "401": *unauthorized
        "403": *forbidden
        "409": *pointless
        "503": *unavailable
    delete: {<<: *rollback, operationId: endRollback, summary: "End the rollbacks, and run the files again", parameters: [*owner, *reason]}
  /api/v1/watchdogs/{name}/health:
    get:
      operationId: getWatchdogHealth
      tags: [decisions]
      summary: A watchdog as a liveness probe
      security: []
      parameters: [*name, *labels]
      responses:
        "200": {description: No instance with those labels is tripped on whole data., content: *text}
        "400": *bad
        "403": *forbidden
        "404": *missing
        "503": {description: One is., content: *text}

  /api/v1/pools/{name}/tickets:
    post:
      operationId: requestTicket
      tags: [pools]
      summary: Ask for a slot
      description: The same `job` again is the same ticket.
      parameters: [*name, &wait {$ref: "#/components/parameters/Wait"}, &holder {$ref: "#/components/parameters/Holder"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [job]
              properties: {job: {type: string}, labels: &map {$ref: "#/components/schemas/Labels"}}
      responses:
        "200": &granted
          description: The job has a slot.
          content: &ticket {application/json: {schema: {$ref: "#/components/schemas/Ticket"}}}
        "202": &waiting {description: The job still waits., content: *ticket}
        "400": *bad
        "401": *unauthorized
        "403": *forbidden
        "404": *missing
        "408": *slow
        "409": {description: Another holder has the ticket of this job., content: *error}
        "410": &gone {description: "The ticket is gone, and the job must not use the slot.", content: *error}
        "413": *large
        "429": {description: The queue is full., content: *error}
        "503": *unavailable
  /api/v1/pools/{name}/tickets/{job}:
    parameters:
      - *name
      - {name: job, in: path, required: true, schema: {type: string}}
      - *holder
    put:
      operationId: renewTicket
      tags: [pools]
      summary: Renew a ticket's lease
      parameters: [*wait]
      requestBody:
        description: After a takeover, this lets the new leader give the job its slot back.
        content:
          application/json:
            schema:
              type: object
              properties:
                slot: {$ref: "#/components/schemas/Priority"}
                labels: {type: object, additionalProperties: {type: string}}
      responses:
        "200": *granted
        "202": *waiting
        "400": *bad
        "401": *unauthorized
        "403": *forbidden
        "410": *gone
        "503": *unavailable
    delete:
      operationId: releaseTicket
      tags: [pools]
      summary: Release a slot, or leave the queue
      parameters:
        - name: work
          in: query
          description: What the job's group is charged. The default is the seconds that it ran.
          schema: {type: number, minimum: 0}
      responses:
        "200":
          description: The ticket is gone.
          content:
            application/json:
              schema:
                type: object
                required: [job, released]
                properties:
                  job: {type: string}
                  released: {type: boolean, description: False if it was gone already.}
        "400": *bad
        "401": *unauthorized
        "403": *forbidden
        "404": *missing
        "503": *unavailable
  /api/v1/shares/{name}:
    get:
      operationId: getShare
      tags: [pools]
      summary: The groups of a share, most underserved first
      parameters: [*name]
      responses:
        "200":
          description: The ranking.
          content:
            application/json:
              schema:
                type: object
                required: [name, groups]
                properties:
                  name: {type: string}
                  groups: {type: array, items: {$ref: "#/components/schemas/Group"}}
                  unlisted:
                    type: array
                    maxItems: 10
                    description: The last groups that jobs named and the share does not list.
                    items:
                      type: object
                      required: [group, last_seen]
                      properties: {group: {type: string}, last_seen: {type: string, format: date-time}}
        "401": *unauthorized
        "403": *forbidden
        "404": *missing
        "503": *unavailable

components:
  securitySchemes:
    admin: {type: http, scheme: bearer, description: A token from `--token-file`.}
    push: {type: http, scheme: bearer, description: A token from `--push-token-file`.}

  parameters:
    Name: {name: name, in: path, required: true, schema: {type: string}}
    Label:
      name: label
      in: query
      description: "`NAME=VALUE`, a label that the instances must have."
      schema: {type: array, items: {type: string}}
    Labels:
      name: labels
      in: query
      description: Each parameter is a label that the instances must have, as in `?queue=email`.
      style: form
      explode: true
      schema: *map
    Holder:
      name: Trimtab-Holder
      in: header
      description: Tells two runs of one job apart. Another holder can neither take, renew nor release the ticket.
      schema: {type: string, maxLength: 64}
    Wait:
      name: wait
      in: query
      description: How long to wait for a slot, at most `10m`. The lease is renewed meanwhile.
      schema: {type: string, default: 0s, examples: [30s]}

  responses:
    Bad: {description: A parameter or the body is wrong. For a batch it names the line., content: *error}
    Unauthorized: {description: The token is missing or unknown., content: *error}
    Forbidden: {description: "The token lacks the right, or the `Origin` or `Host` is foreign.", content: *error}
    Missing: {description: There is no policy of that kind and name., content: *error}
    Slow: {description: The body took more than 20 s., content: *error}
    Large: {description: "The body is over 32 MiB after decompression, or over 1 MiB for a ticket or an expression.", content: *error}
    Failed: {description: A fault in the host., content: *error}
    Unavailable:
      description: Try again. The host is a standby, is busy or stopping, or cannot store its state.
      headers: {Retry-After: {schema: {type: integer}}}
      content: *error

  schemas:
    Error: {type: object, required: [error], properties: {error: {type: string}}}
    Labels: {type: object, additionalProperties: {type: string}}
    Kind: {enum: [rule, target, watchdog, alert, pool, share]}
    Health:
      enum: [trouble, unknown, partial, busy, fine]
      description: "`partial` lacks some of its data. `busy` is met, armed or held back. `fine` includes idle."
    Priority: {enum: [high, medium, low]}
    Rank: {enum: [very_underserved, underserved, compliant, overserved, very_overserved]}
    Moment: {type: string, description: "RFC 3339, Unix seconds, a time of day such as `03:12`, or `10m` for so long ago."}
    DecisionEvent:
      anyOf:
        - enum: [add, reduce, fallback, adopt, resend]
        - enum: [arm, disarm, trip, recover, fire, resolve, grant, reject, timeout, expire]
        - enum: [pause, set, resume, silence, unsilence, forget]
        - &rank {$ref: "#/components/schemas/Rank"}
    Sample:
      type: object
      required: [metric, value]
      properties:
        metric: {type: string}
        labels: *map
        value: {type: [number, string, "null"], description: '`"stale"` ends the series, and null is no sample.'}
        time: &stamp {type: [string, number], description: "RFC 3339, or Unix seconds, milliseconds, microseconds or nanoseconds. The default is now."}
    Event:
      type: object
      required: [provider, state]
      properties:
        provider: {type: string}
        job: {type: string}
        session: {type: string}
        instance: {type: string}
        state: {type: string}
        activity: {enum: [interactive, stateful], description: Required to open a session.}
        labels: *map
        work: {type: number, minimum: 0}
        time: *stamp
        ttl: {type: [string, number], default: 24h}
      oneOf:
        - {required: [job], properties: {state: {enum: [waiting, running, done]}}}
        - {required: [session], properties: {state: {enum: [open, closed]}}}
        - {required: [instance], properties: {state: {enum: [up, down]}}}
    Changes:
      type: object
      required: [added, changed, removed]
      properties:
        added: &texts {type: array, items: {type: string}}
        changed: *texts
        removed: *texts
        message: {type: string, description: Of a rollback or its end.}
        rollbacks: {<<: *rollbacks, description: "Those in force, if any. Their files are not the ones that run."}
    Revision:
      type: object
      required: [time, cause, owners, hash, added, changed, removed, diff, reason]
      properties:
        time: {type: string, format: date-time}
        cause: {enum: [start, reload, rollback]}
        owners: {type: array, description: Whose files changed. Null is the administrator., items: &optional {type: [string, "null"]}}
        hash: {type: string, description: Of the policies from then on.}
        added: &first {<<: *texts, description: "Up to 100 names, and then how many more."}
        changed: *first
        removed: *first
        diff: {type: string, description: "Unified, without comments and secrets."}
        reason: *optional
    Rollback:
      type: object
      required: [team, since, reason, in_force]
      properties:
        team: *optional
        since: {type: string, format: date-time}
        reason: *optional
        in_force: {type: boolean, description: False on a replica that cannot load the earlier files.}
    Outcome:
      type: object
      required: [name, message, notes, decisions]
      properties:
        name: {type: string}
        paused: {type: boolean, description: Of a target.}
        message: {type: string}
        notes: *texts
        decisions: {type: array, description: Those that came of it., items: {$ref: "#/components/schemas/Decision"}}
    Decision:
      type: object
      required: [time, kind, name, labels, event, reason, id]
      properties:
        time: &time {type: string, format: date-time}
        kind: *kind
        name: {type: string}
        labels: *map
        event: *event
        reason: {type: string}
        id: {type: string, description: The same on every replica and every delivery.}
        value: {type: number, description: "Of a rule, an alert or a watchdog."}
        step: {<<: *count, description: Of a rule.}
        from: {<<: *count, description: "Of a target. In a `resend`, what is running."}
        to: {<<: *count, description: Of a target.}
        only_to: {<<: *texts, description: "Of a `resend`, `fire` or `trip` to the receivers that are new to a policy, and of a `resolve` or `recover` to those that an edit took from it."}
        shadow: {const: true, description: Of a target in shadow mode.}
        manual: {type: boolean, description: "True of a control, and of a size that was set. False where a control has run out."}
        until: {<<: *time, description: Of a control that ends by itself.}
        size: {<<: *count, description: "Of a `set`, the `resume` that ends it, and a `forget` that drops a capacity."}
        since: {<<: *time, description: Of a `fire` or `trip` that is given again.}
        silenced: {const: true, description: It was not sent.}
        cause:
          enum: [ended, forgotten, retired, edited, deleted]
          description: Of a `resolve` or `recover` whose instance or receiver went away.
        job: {type: string, description: Of a pool.}
        group: {type: string, description: "The job's label `group`, if it has one."}
        priority: &priority {$ref: "#/components/schemas/Priority"}
        slot: *priority
        waited: {type: number, description: Seconds in the pool's queue.}
    Status:
      type: object
      required: [time, hash, reload_errors, store_error, backlog, policies, history]
      properties:
        time: *time
        hash: {type: string, description: Of the policies in force.}
        reload_errors: {type: [string, "null"], description: Those of the administrator.}
        teams:
          type: array
          items:
            type: object
            required: [name, hash, reload_errors]
            properties:
              name: {type: string}
              hash: {type: [string, "null"], description: Of its policies in force. Null if its files have never loaded.}
              reload_errors: {type: [string, "null"]}
        rollbacks: *rollbacks
        forgotten:
          type: array
          description: What was forgotten by hand within the last day.
          items:
            type: object
            required: [time, kind, name, labels, reason]
            properties: {time: *time, kind: {<<: *optional, description: Null for a metric.}, name: {type: string}, labels: *map, reason: *optional}
        store_error: {type: [string, "null"]}
        clock_jump: {type: string, description: "Of the wall clock, within the last hour."}
        backlog: {type: object, additionalProperties: *count, description: "Undelivered decisions, by receiver."}
        failures: {type: object, additionalProperties: {type: string}, description: "By receiver, the last failure while messages wait."}
        losses:
          type: object
          description: By receiver, the last message that was given up within the last day.
          additionalProperties: {type: object, required: [time, reason], properties: {time: *time, reason: {type: string}}}
        policies:
          type: array
          items:
            type: object
            required: [kind, name, health, instances, summary]
            properties:
              kind: *kind
              name: {type: string}
              team: {type: string}
              health: &health {$ref: "#/components/schemas/Health"}
              since: {<<: *time, description: When its newest trouble began.}
              instances: *count
              summary: {type: string, description: Of the instance that is worst off.}
        history:
          type: array
          description: How far back the history of each stream reaches.
          items:
            type: object
            required: [stream, ticks_since, thinned_until, requests_since, decisions_since]
            properties:
              stream: {type: [string, "null"], description: "Null for the decisions of pools and shares, and those of Trimtab 0.1.0."}
              ticks_since: {type: [string, "null"], format: date-time, description: The oldest tick that can be explained.}
              thinned_until: {type: [string, "null"], format: date-time, description: Up to this time only some ticks are kept.}
              requests_since: {type: [string, "null"], format: date-time, description: The oldest request of a rule.}
              decisions_since: {type: [string, "null"], format: date-time, description: The oldest decision of any other policy.}
    Explanation:
      type: object
      required: [kind, name, time, instances, more]
      properties:
        kind: *kind
        name: {type: string}
        time: {type: [string, "null"], format: date-time, description: Its last tick.}
        instances:
          type: array
          description: The worst off first.
          items:
            type: object
            required: [labels, health, outcome, why, details]
            properties: {labels: *map, health: *health, outcome: {type: string}, why: {type: string}, details: *texts}
        more: {<<: *count, description: Instances that were left out.}
        notes: {<<: *texts, description: "First, if `time` is not the tick that was asked for, why not. Then a rollback, a forgotten series, a control that covers no instance, or why there is none."}
        inputs:
          type: array
          description: If asked for. A target has one for itself and one for each of its first 10 rules, if they read anything.
          items: {$ref: "#/components/schemas/Trace"}
    Trace:
      type: object
      required: [kind, name, time, notes, instances, more]
      properties:
        kind: {enum: [metric, rule, target, watchdog, alert]}
        name: {type: string}
        time: {<<: *time, description: What its numbers are of.}
        notes: *texts
        instances: &steps {type: array, items: {$ref: "#/components/schemas/Step"}}
        more: {<<: *count, description: Instances that were left out.}
    Finding:
      type: object
      required: [labels, value, evidence, reason]
      properties:
        labels: *map
        value: {description: "Null if it is idle or unknown, or if the result is `()`."}
        evidence: {enum: [whole, partial, idle, unknown]}
        reason: {type: [string, "null"], description: Why it is not whole.}
    Step:
      type: object
      required: [kind, name, labels, value, evidence, reason, definition, notes, samples, more_samples, inputs, more_inputs]
      properties:
        kind: {enum: [metric, reading, parameter, variable]}
        name: {type: string}
        labels: *map
        value: {description: "A number, or for a parameter anything. Null if it is idle or unknown."}
        evidence: {enum: [whole, partial, idle, unknown]}
        reason: {type: [string, "null"], description: Why it is not whole.}
        definition: {type: [string, "null"], description: Its expression or reading.}
        notes: *texts
        samples:
          type: array
          description: The newest of those that were read, oldest first.
          items:
            type: object
            required: [time, value]
            properties:
              time: *time
              value: {type: [number, string], description: "A number, or a word such as `ended` or `NaN`."}
        more_samples: {<<: *count, description: Earlier samples that were left out.}
        inputs: *steps
        more_inputs: *count
    Evaluation:
      type: object
      required: [time, results, more, failure, printed, more_printed, warnings]
      properties:
        time: *time
        results: {type: array, description: One for each instance., items: {$ref: "#/components/schemas/Finding"}}
        more: {<<: *count, description: Instances that were left out.}
        failure: {type: [string, "null"], description: "Why a script failed, for the first instance for which one did."}
        printed: {<<: *texts, description: The last 1000 lines of `print` and `debug`.}
        more_printed: *count
        warnings: {type: [string, "null"]}
    Capacity:
      type: object
      required: [desired, labels, proposed, observed, min, max]
      properties: &capacity
        desired: *count
        labels: *map
        proposed: {type: [integer, "null"], description: In shadow mode.}
        observed: {type: [integer, "null"], description: "The real capacity, if it is known."}
        min: {type: [integer, "null"]}
        max: {type: [integer, "null"]}
        set_until: {type: [string, "null"], format: date-time, description: While its size is set by hand.}
    Target:
      type: object
      required: [name, paused, capacities]
      properties:
        <<: *capacity
        name: {type: string}
        paused: {type: boolean}
        capacities: {type: array, items: {$ref: "#/components/schemas/Capacity"}}
    Ticket:
      type: object
      required: [job, state, priority, lease_seconds]
      properties:
        job: {type: string}
        state: {enum: [granted, waiting]}
        priority: *priority
        lease_seconds: {type: number, description: Renew well within this.}
        failover: {const: true, description: Another replica may give the slot away while this one is down.}
        slot: *priority
        position: {type: integer, minimum: 1, description: "In the order of the queue, while it waits."}
        waiting: {<<: *count, description: The length of its queue.}
    Group:
      type: object
      required: [group, rank, allowed, actual, work, waiting, running]
      properties:
        group: {type: string}
        rank: *rank
        allowed: {type: number, description: A fraction of 1.}
        actual: {type: number, description: A fraction of 1.}
        work: {type: number, description: Within the horizon.}
        waiting: *count
        running: *count
