# The daemon's API. It is served as /v1/openapi.json, and the server checks each request against it
# (api/schema.h lists the keywords that it knows). Each path of a version is also served for a
# release, with the parameters x-parts.release. x-parts holds what is used more than once, and is
# not served.
openapi: 3.1.0
info:
  title: vercd
  version: set when it is served
  description: >-
    GET and DELETE take a query, and other methods a JSON body. A GET changes and builds nothing.
    With `Accept: application/x-ndjson`, a call that returns JSON sends its progress as lines, and
    then `{"result": ...}` or the error. The unix socket needs no token.
servers:
  - url: /
security:
  - token: []

x-parts:
  text: &text {type: string}
  switch: &switch {type: boolean}
  count: &count {type: integer, minimum: 0}
  amount: &amount {type: integer, minimum: 1, maximum: 1000000}
  number: &number {type: number}
  texts: &texts {type: array, items: *text}
  object: &object {type: object}
  state: &state {type: string, enum: [registered, building, built, failed, aborted]}
  validation: &validation {type: string, enum: [none, running, passed, failed]}
  lifecycle: &lifecycle {type: string, enum: [active, deprecated, retired, deleted]}
  absolute: &absolute {type: string, pattern: "^/", title: an absolute path}
  place: &place
    {type: string, pattern: "^(/|[A-Za-z0-9]+://)", title: an absolute path or a URL}
  ref: &ref
    type: string
    minLength: 1
    description: KIND/NAME, then perhaps /vN, /latest, /ready or /TAG; or a release in production/
    examples: [models/classifier/v1]
  refs: &refs {type: array, minItems: 1, items: *ref}
  arguments: &arguments {type: object, additionalProperties: false}
  version: &of-version
    - {name: kind, in: path, required: true, schema: {enum: [sources, datasets, models, metrics]}}
    - {name: name, in: path, required: true, schema: *text}
    - name: version
      in: path
      required: true
      description: vN, latest, ready or a tag
      schema: *text
  release:
    - {name: namespace, in: path, required: true, schema: *text}
    - {name: name, in: path, required: true, schema: *text}
    - {name: release, in: path, required: true, description: MAJOR.MINOR or latest, schema: *text}
  file: &file
    name: path
    in: query
    description: From the version's top, as percent-encoded bytes. Symlinks within it are followed.
    schema: {type: string, format: file-path}
  code: &code
    {name: code, in: query, description: In its recorded code instead of its files, schema: *switch}
  names: &names {type: object, additionalProperties: *text}
  objects: &objects {type: array, items: *object}
  caller: &caller
    folder: {<<: *absolute, description: "The caller's working folder, on the daemon's machine"}
    env:
      type: object
      additionalProperties: *text
      description: >-
        The caller's variables, for tools and pass_env. Without PATH, the tools are those that the
        recipe was last registered or built with here, or else the daemon's.
    trust_store: {<<: *switch, description: "Run any recipe this once, without accepting it"}
  consent: &consent
    <<: *caller
    who: {<<: *text, description: "Who asks, for status and the build's record"}
    "yes": {<<: *switch, description: Accept every recipe that this needs}
    accept: {<<: *texts, description: "Accept the recipes with these keys, from /v1/plan"}
    retry: {<<: *switch, description: Build failed and aborted versions again}
  errors: &errors
    4XX: {$ref: "#/components/responses/Error"}
    5XX: {$ref: "#/components/responses/Error"}
  done: &done
    <<: *errors
    200: {description: Done, content: {application/json: {schema: *object}}}
  version-list: &gives-versions
    <<: *errors
    200:
      description: The versions as they now are
      content: {application/json: {schema: {$ref: "#/components/schemas/Versions"}}}
  one-version: &gives-version
    <<: *errors
    200:
      description: The version
      content: {application/json: {schema: {$ref: "#/components/schemas/Version"}}}
  registered: &gives-registered
    <<: *errors
    200:
      description: What was registered
      content: {application/json: {schema: {$ref: "#/components/schemas/Registered"}}}
  moved: &gives-moved
    <<: *errors
    200:
      description: What was done for each version
      content: {application/json: {schema: {$ref: "#/components/schemas/Moved"}}}
  verdicts: &gives-verdicts
    <<: *errors
    200:
      description: The verdicts, even ones of failure
      content: {application/json: {schema: {$ref: "#/components/schemas/Verdicts"}}}
  graph: &gives-graph
    <<: *errors
    200:
      description: The versions, and the inputs of each
      content: {application/json: {schema: {$ref: "#/components/schemas/Graph"}}}
  just-refs: &takes-refs
    required: true
    content:
      application/json: {schema: {<<: *arguments, required: [refs], properties: {refs: *refs}}}

paths:
  /v1/register:
    post:
      operationId: register
      tags: [Versions]
      summary: Make versions of what a repository's vercd.yaml defines
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *arguments
              required: [folder]
              properties:
                <<: *caller
                refs: {type: array, items: *ref, description: Only these and their inputs}
                set: {<<: *texts, description: "Experiments, each as REF:PARAM=VALUE"}
                rev: {<<: *text, description: The commit to take}
                dirty: *switch
                fresh: *switch
                downstream: {<<: *switch, description: "Renew all that follows refs, from stored recipes"}
                take_over: *switch
                dry_run: *switch
      responses: *gives-registered

  /v1/add:
    post:
      operationId: add
      tags: [Versions]
      summary: Make a version from a path on the daemon's machine, or from a URL
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *arguments
              required: [artifact]
              properties:
                <<: *caller
                artifact: {<<: *ref, description: KIND/NAME}
                path: {<<: *text, description: "Absolute, or from folder"}
                url: *place
                copy: {<<: *switch, description: Copy a URL's objects instead of pinning them}
                description: *text
                take_over: *switch
                dry_run: *switch
      responses: *gives-registered

  /v1/versions:
    get:
      operationId: list_versions
      tags: [Versions]
      summary: List versions
      parameters:
        - {name: under, in: query, description: A kind or an artifact, example: models, schema: *text}
        - {name: state, in: query, schema: {type: array, items: *state}}
        - {name: validation, in: query, schema: {type: array, items: *validation}}
        - name: lifecycle
          in: query
          description: Deleted versions are listed only if this asks for them
          schema: {type: array, items: *lifecycle}
        - {name: tag, in: query, schema: *text}
        - {name: where, in: query, description: "Annotations, as KEY or KEY=VALUE", schema: *texts}
        - {name: limit, in: query, description: The size of a page; by default all, schema: *amount}
        - {name: after, in: query, description: The `next` of the page before, schema: *text}
      responses: *gives-versions

  /v1/names:
    get:
      operationId: list_names
      tags: [Versions]
      summary: The names that can come next in a REF, without asking the store
      parameters:
        - {name: under, in: query, description: Empty or ends with a slash, example: models/, schema: *text}
      responses:
        <<: *errors
        200:
          description: Kinds, artifacts or versions. Those that lead on end with a slash
          content:
            application/json: {schema: {type: object, required: [names], properties: {names: *texts}}}

  /v1/artifacts:
    get:
      operationId: list_artifacts
      tags: [Versions]
      summary: List artifacts, each with its latest version
      responses:
        <<: *errors
        200:
          description: The artifacts
          content: {application/json: {schema: {$ref: "#/components/schemas/Artifacts"}}}

  /v1/{kind}/{name}/{version}:
    parameters: *of-version
    get:
      operationId: show_version
      tags: [Versions]
      summary: A version's recipe, build, annotations and locations
      responses: *gives-version
    patch:
      operationId: annotate
      tags: [Versions]
      summary: Change a version's annotations
      requestBody:
        content:
          application/json:
            schema:
              <<: *arguments
              properties:
                description: *text
                values: {type: object, description: Null removes a key, additionalProperties: {type: [string, "null"]}}
      responses: *gives-version
    delete:
      operationId: delete_version
      tags: [Releases]
      summary: Remove a version for good; it must be named by its number
      responses: *gives-versions

  /v1/{kind}/{name}/{version}/tags:
    parameters: *of-version
    post:
      operationId: add_tag
      tags: [Versions]
      summary: Put a tag on a version, or move it there
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *arguments
              required: [tag]
              properties:
                tag: *text
      responses: *gives-version
    delete:
      operationId: remove_tag
      tags: [Versions]
      summary: Take a tag off
      parameters:
        - {name: tag, in: query, required: true, schema: *text}
      responses: *gives-version

  /v1/{kind}/{name}/{version}/files:
    parameters: *of-version
    get:
      operationId: list_files
      tags: [Files]
      summary: Describe a file, or list a folder in the order of its names' bytes
      description: It never builds; an unbuilt version gives 409 with the code not_yet.
      parameters:
        - *file
        - *code
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}}
        - name: after
          in: query
          description: The `next` of the page before, with the version by its number
          schema: {type: string, pattern: "^[0-9]+$", title: the 'next' of the page before}
      responses:
        <<: *errors
        200:
          description: One page
          content: {application/json: {schema: {$ref: "#/components/schemas/Listing"}}}

  /v1/{kind}/{name}/{version}/content:
    parameters: *of-version
    get:
      operationId: read_file
      tags: [Files]
      summary: Read a file, or one range of it
      description: It never builds. If a read fails midway, the reply ends short of its length.
      parameters:
        - {<<: *file, required: true}
        - *code
        - {name: Range, in: header, example: bytes=0-1023, schema: *text}
        - {name: If-Range, in: header, description: An ETag, schema: *text}
      responses:
        <<: *errors
        200: {description: The file, content: {application/octet-stream: {}}}
        206: {description: The range, content: {application/octet-stream: {}}}

  /v1/{kind}/{name}/{version}/log:
    parameters: *of-version
    get:
      operationId: read_log
      tags: [Builds]
      summary: Stream a build's output
      parameters:
        - {name: follow, in: query, description: Go on until it ends, schema: *switch}
        - {name: validation, in: query, description: The validation's instead, schema: *switch}
      responses:
        <<: *errors
        200: {description: The output, content: {text/plain: {}}}

  /v1/build:
    post:
      operationId: build
      tags: [Builds]
      summary: Build versions and their inputs, and wait for that
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *arguments
              required: [refs]
              properties:
                <<: *consent
                refs: *refs
                detach: {<<: *switch, description: "Start the builds, and do not wait"}
      responses: *gives-versions

  /v1/plan:
    post:
      operationId: plan
      tags: [Builds]
      summary: What a build would run, and which recipes are not yet accepted
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *arguments
              required: [refs]
              properties:
                refs: *refs
                trust_store: *switch
                with_built: {<<: *switch, description: Also the recipes of those refs that are built}
                validate: {<<: *switch, description: Also what validating them would run}
      responses:
        <<: *errors
        200:
          description: The steps, each after its inputs
          content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}

  /v1/abort:
    post:
      operationId: abort
      tags: [Builds]
      summary: End builds, on whichever machine
      requestBody: *takes-refs
      responses: *gives-versions

  /v1/{kind}/{name}/{version}/reproduce:
    parameters: *of-version
    post:
      operationId: reproduce
      tags: [Builds]
      summary: Run a built version's recipe again, and compare the files
      requestBody:
        content:
          application/json:
            schema:
              <<: *arguments
              properties:
                <<: *consent
                upstream: {<<: *switch, description: Also each version that it was made from}
                dry_run: {<<: *switch, description: Just give the refs that would be run}
      responses:
        <<: *errors
        200:
          description: The answer for each version
          content: {application/json: {schema: {$ref: "#/components/schemas/Reproduction"}}}

  /v1/shell:
    post:
      operationId: open_shell
      tags: [Builds]
      summary: Hold a build's sandbox open, for `vercd shell` on this machine
      description: Its one output event says how to enter. It ends when the client leaves.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *arguments
              required: [refs]
              properties:
                <<: *consent
                refs: *refs
                command: *text
      responses: *done

  /v1/validate:
    post:
      operationId: validate_versions
      tags: [Releases]
      summary: Build versions if need be, and run their checks
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *arguments
              required: [refs]
              properties:
                <<: *consent
                refs: *refs
      responses: *gives-verdicts

  /v1/{kind}/{name}/{version}/validate:
    parameters: *of-version
    post:
      operationId: validate_version
      tags: [Releases]
      summary: Build a version if need be, and run its checks
      requestBody:
        content:
          application/json:
            schema:
              <<: *arguments
              properties:
                <<: *consent
      responses: *gives-verdicts

  /v1/{kind}/{name}/{version}/promote:
    parameters: *of-version
    post:
      operationId: promote
      tags: [Releases]
      summary: Release a validated model under production/, for good
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *arguments
              required: [name, number]
              properties:
                name: {<<: *text, description: NAMESPACE/NAME}
                number: {<<: *text, description: MAJOR.MINOR}
      responses: *gives-version

  /v1/deprecate:
    post:
      operationId: deprecate
      tags: [Releases]
      summary: Take versions out of latest, but keep them
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *arguments
              required: [refs]
              properties:
                refs: *refs
                undo: *switch
      responses: *gives-versions

  /v1/retire:
    post:
      operationId: retire
      tags: [Releases]
      summary: Give up versions' files for good, and keep their records
      requestBody: *takes-refs
      responses: *gives-versions

  /v1/delete:
    post:
      operationId: delete_versions
      tags: [Releases]
      summary: Remove versions for good, in one step
      requestBody: *takes-refs
      responses: *gives-versions

  /v1/graph:
    get:
      operationId: graph_of_versions
      tags: [Lineage]
      summary: What versions were made from; by default, every latest
      parameters:
        - {name: refs, in: query, schema: {type: array, items: *ref}}
        - &all {name: all, in: query, description: Leave out no earlier version, schema: *switch}
      responses: *gives-graph

  /v1/{kind}/{name}/{version}/graph:
    parameters: *of-version
    get:
      operationId: graph
      tags: [Lineage]
      summary: What a version was made from
      parameters:
        - *all
      responses: *gives-graph

  /v1/{kind}/{name}/{version}/impact:
    parameters: *of-version
    get:
      operationId: impact
      tags: [Lineage]
      summary: What was made from a version
      responses: *gives-graph

  /v1/diff:
    get:
      operationId: diff
      tags: [Lineage]
      summary: How two versions differ
      parameters:
        - name: refs
          in: query
          required: true
          description: Before, then after
          schema: {type: array, minItems: 2, maxItems: 2, items: *ref}
        - {name: limit, in: query, description: Of paths, schema: {<<: *amount, default: 200}}
      responses:
        <<: *errors
        200:
          description: The differences
          content: {application/json: {schema: {$ref: "#/components/schemas/Difference"}}}

  /v1/compare:
    get:
      operationId: compare
      tags: [Lineage]
      summary: Metrics across versions
      parameters:
        - {name: refs, in: query, required: true, schema: *refs}
        - {name: baseline, in: query, schema: *ref}
        - {name: keys, in: query, description: Patterns of the keys to keep, schema: *texts}
        - {name: sort, in: query, description: A key, schema: *text}
        - {name: ascending, in: query, schema: *switch}
        - {name: last, in: query, description: Only so many of the newest, schema: *amount}
      responses:
        <<: *errors
        200:
          description: A row for each version
          content: {application/json: {schema: {$ref: "#/components/schemas/Comparison"}}}

  /v1/stale:
    get:
      operationId: stale
      tags: [Pipelines]
      summary: The versions whose inputs have moved on
      responses:
        <<: *errors
        200:
          description: Those that are stale, and those that cannot be judged
          content: {application/json: {schema: {$ref: "#/components/schemas/Stale"}}}

  /v1/history:
    get:
      operationId: history
      tags: [Pipelines]
      summary: What has happened, and the runs of schedules
      parameters:
        - {name: of, in: query, description: An artifact or a version, schema: *ref}
        - {name: schedule, in: query, schema: *text}
        - {name: limit, in: query, description: 0 is all, schema: {<<: *count, default: 50}}
      responses:
        <<: *errors
        200:
          description: Events and runs
          content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}

  /v1/schedules:
    get:
      operationId: list_schedules
      tags: [Pipelines]
      summary: This machine's schedules
      responses:
        <<: *errors
        200:
          description: The schedules
          content: {application/json: {schema: {$ref: "#/components/schemas/Schedules"}}}
    post:
      operationId: add_schedule
      tags: [Pipelines]
      summary: Register, build and validate at set times
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *arguments
              required: [name, cron, folder]
              properties:
                <<: *caller
                name: *text
                cron: *text
                timezone: *text
                refs: {type: array, items: *ref}
                repo: *text
                branch: *text
                reproduce: *switch
                on_failure: {<<: *text, description: A command}
      responses:
        <<: *errors
        200:
          description: The schedule
          content: {application/json: {schema: {$ref: "#/components/schemas/Schedule"}}}
    delete:
      operationId: remove_schedule
      tags: [Pipelines]
      summary: Remove a schedule
      parameters:
        - {name: name, in: query, required: true, schema: *text}
      responses: *done

  /v1/schedules/run:
    post:
      operationId: run_schedule
      tags: [Pipelines]
      summary: Run a schedule now
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *arguments
              required: [name]
              properties:
                <<: *caller
                name: *text
                detach: *switch
      responses:
        <<: *errors
        200:
          description: The run, even one that failed
          content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}

  /v1/prefetch:
    post:
      operationId: prefetch
      tags: [Bytes]
      summary: Bring built versions into the cache
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *arguments
              required: [refs]
              properties:
                refs: *refs
                pin: {<<: *switch, description: And keep them there}
      responses: *gives-moved

  /v1/unpin:
    post:
      operationId: unpin
      tags: [Bytes]
      summary: Let pinned versions go
      requestBody: *takes-refs
      responses: *gives-moved

  /v1/evict:
    post:
      operationId: evict
      tags: [Bytes]
      summary: Drop versions from the cache
      requestBody:
        content:
          application/json:
            schema:
              <<: *arguments
              properties:
                refs: {type: array, items: *ref}
                all: {<<: *switch, description: "In place of refs, all that is not pinned"}
      responses: *gives-moved

  /v1/export:
    post:
      operationId: export
      tags: [Bytes]
      summary: Write a built version as plain files
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *arguments
              required: [refs, url]
              properties:
                refs: {<<: *refs, maxItems: 1}
                url: *place
      responses: *gives-moved

  /v1/replicate:
    post:
      operationId: replicate
      tags: [Bytes]
      summary: Copy built versions to a replica
      requestBody:
        required: true
        content:
          application/json:
            schema:
              <<: *arguments
              required: [refs, url]
              properties:
                refs: *refs
                url: *place
      responses: *gives-moved

  /v1/verify:
    post:
      operationId: verify
      tags: [Bytes]
      summary: Check the store's bytes, and repair them from a replica
      requestBody:
        content:
          application/json:
            schema:
              <<: *arguments
              properties:
                refs: {type: array, items: *ref, description: By default all}
      responses:
        <<: *errors
        200:
          description: What was found, even if it is damage
          content: {application/json: {schema: {$ref: "#/components/schemas/Audit"}}}

  /v1/gc:
    post:
      operationId: collect
      tags: [Bytes]
      summary: Free the store's space that no version needs
      requestBody:
        content:
          application/json:
            schema:
              <<: *arguments
              properties:
                dry_run: *switch
                min_age: {type: number, minimum: 0, description: Spare uploads younger than so many seconds}
      responses:
        <<: *errors
        200:
          description: What was freed
          content: {application/json: {schema: {$ref: "#/components/schemas/Collection"}}}

  /v1/status:
    get:
      operationId: status
      tags: [Daemon]
      summary: The store, the mount, the cache, builds under way and refused reads
      responses:
        <<: *errors
        200:
          description: The state of the daemon
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}

  /v1/daemon:
    get:
      operationId: identity
      tags: [Daemon]
      summary: What the daemon cannot change while it runs
      responses: *done
    patch:
      operationId: change_settings
      tags: [Daemon]
      summary: Change settings until the daemon stops
      requestBody:
        content:
          application/json:
            schema:
              <<: *arguments
              properties:
                jobs: {type: integer, minimum: 1, maximum: 4096}
                cache_size: {type: integer, minimum: 1048576}
                allow: {type: array, items: *place, description: HDFS clusters to allow for good}
      responses: *done
    delete:
      operationId: stop
      tags: [Daemon]
      summary: Stop the daemon
      responses: *done

  /v1/mount:
    put:
      operationId: mount
      tags: [Daemon]
      summary: Mount, or find the mount
      requestBody:
        content:
          application/json:
            schema:
              <<: *arguments
              properties:
                folder: *absolute
                default: {<<: *absolute, description: Where to mount if there is no mount or folder}
                any: {<<: *switch, description: A mount with other options will do}
                no_build: *switch
                trust_store: *switch
                allow_other: *switch
      responses:
        <<: *errors
        200:
          description: The mount
          content: {application/json: {schema: {$ref: "#/components/schemas/Mount"}}}
    delete:
      operationId: unmount
      tags: [Daemon]
      summary: Unmount
      parameters:
        - {name: folder, in: query, description: Only if it is this, schema: *absolute}
      responses: *done

  /v1/ui:
    post:
      operationId: open_page
      tags: [Daemon]
      summary: Serve the web page on loopback, and give a link with a read-only token
      requestBody:
        content:
          application/json:
            schema:
              <<: *arguments
              properties:
                port: {type: integer, minimum: 0, maximum: 65535}
      responses:
        <<: *errors
        200:
          description: The link
          content: {application/json: {schema: {$ref: "#/components/schemas/Link"}}}

  /v1/openapi.json:
    get:
      operationId: describe_api
      tags: [Daemon]
      summary: This document
      responses: *done

  /metrics:
    get:
      operationId: metrics
      tags: [Daemon]
      summary: Figures of the cache, reads and builds, for Prometheus
      responses:
        <<: *errors
        200: {description: In Prometheus's text format, content: {text/plain: {}}}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: A read-only token serves for every GET but that of /v1/daemon.
  responses:
    Error:
      description: What failed, and why
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message]
          properties:
            code:
              enum: [failed, usage, invalid, not_found, exists, conflict, denied, unavailable,
                     damaged, changed, diverged, unsupported, no_space, build_failed, refused,
                     not_yet, untrusted, cancelled, gone, collected]
            message: {type: string, minLength: 1}
    Entry:
      type: object
      required: [name, path, type, size, executable]
      additionalProperties: false
      properties:
        name: {<<: *text, description: Bytes that are not UTF-8 are replaced}
        path: {<<: *text, description: "The exact path, percent-encoded"}
        type: {enum: [file, folder, symlink]}
        size: *count
        executable: *switch
        sha256: {<<: *text, description: Absent for a pinned object}
        target: *text
    Listing:
      type: object
      required: [ref, inode, entry, total, entries, next]
      additionalProperties: false
      properties:
        ref: *text
        inode: {<<: *count, description: "The same for each path to this entry, through symlinks"}
        entry: {$ref: "#/components/schemas/Entry"}
        total: *count
        entries: {type: array, items: {$ref: "#/components/schemas/Entry"}}
        next: {type: [string, "null"]}
    Version:
      type: object
      required: [ref, artifact, number, state, validation, lifecycle, tags, created, by]
      description: Listings leave out inputs, recipe, build, annotations and locations.
      properties:
        ref: {<<: *text, description: With the version's number}
        artifact: *text
        number: *count
        state: *state
        validation: *validation
        lifecycle: *lifecycle
        experiment: *switch
        latest: *switch
        ready: *switch
        tags: *texts
        created: {type: string, format: date-time}
        by: *text
        files: *count
        bytes: *count
        tree: {<<: *text, description: The same for versions with the same files}
        model: {<<: *text, description: Of a release}
        releases: {<<: *texts, description: Of a model}
        latest_is: {<<: *text, description: "After a change, where its name's latest leads"}
        reused_from: *text
        inputs: *names
        recipe: *object
        annotations: *object
        build: {type: [object, "null"]}
        locations:
          type: array
          items: {type: object, required: [type, url], properties: {type: *text, url: *text}}
    Versions:
      type: object
      required: [versions]
      properties:
        versions: &versions {type: array, items: {$ref: "#/components/schemas/Version"}}
        next: {<<: *text, description: "If there are more, the `after` that gives them"}
    Artifacts:
      type: object
      required: [artifacts]
      properties:
        artifacts:
          type: array
          items:
            type: object
            required: [artifact, versions, latest, ready]
            properties:
              artifact: *text
              versions: *count
              latest: {anyOf: [{$ref: "#/components/schemas/Version"}, {type: "null"}]}
              ready: {type: [string, "null"]}
    Registered:
      type: object
      required: [versions]
      properties:
        dry_run: *switch
        versions:
          type: array
          items:
            type: object
            required: [ref, new]
            properties: {ref: *text, new: *switch, experiment: *switch, state: *state, reasons: *texts}
    Plan:
      type: object
      required: [steps]
      properties:
        steps:
          type: array
          items:
            type: object
            required: [ref, action, why, trusted, key, recipe]
            properties:
              {ref: *text, action: *text, why: *text, trusted: *switch, key: *text, recipe: *object,
               by: *text, needed_by: *text}
    Reproduction:
      type: object
      properties:
        identical: *switch
        refs: {<<: *texts, description: Of a dry run}
        versions:
          type: array
          items:
            type: object
            required: [ref]
            properties:
              {ref: *text, identical: *switch, files: *object, error: *text, log: *text, skipped: *text}
    Verdicts:
      type: object
      required: [passed, versions]
      properties:
        passed: *switch
        versions:
          type: array
          items:
            type: object
            required: [ref, passed, steps]
            properties:
              ref: *text
              passed: *switch
              baselines: *texts
              steps:
                type: array
                items:
                  type: object
                  required: [name, passed]
                  properties: {name: *text, passed: *switch, detail: *text, seconds: *number}
    Graph:
      type: object
      required: [nodes]
      properties:
        roots: *texts
        warnings: *objects
        nodes:
          type: array
          items:
            allOf: [{$ref: "#/components/schemas/Version"}]
            required: [inputs, depth]
            properties: {depth: {type: integer}}
    Difference:
      type: object
      required: [before, after, same]
      properties:
        before: *text
        after: *text
        same: *switch
        recipe: *objects
        params: *objects
        inputs: *objects
        config: {type: [object, "null"]}
        code: &paths
          type: [object, "null"]
          properties: {added: *count, removed: *count, changed: *count, paths: *objects}
        files: *paths
    Comparison:
      type: object
      required: [keys, params, warnings, rows]
      properties:
        keys: *texts
        params: *texts
        warnings: *texts
        rows:
          type: array
          items:
            allOf: [{$ref: "#/components/schemas/Version"}]
            required: [models, params, numbers]
            properties:
              models: *texts
              params: *names
              numbers: &numbers
                type: object
                description: NaN, Infinity and -Infinity are those strings.
                additionalProperties: {type: [number, string, "null"]}
              changes: *numbers
              baseline: {type: [string, "null"]}
              error: *text
              error_code: *text
    Stale:
      type: object
      required: [stale, unknown]
      properties:
        stale: &reasons
          type: array
          items: {type: object, required: [ref, reasons], properties: {ref: *text, reasons: *texts}}
        unknown: *reasons
    History:
      type: object
      required: [events, runs]
      properties:
        events:
          type: array
          items:
            type: object
            required: [entry, time, by, event]
            properties:
              {entry: *count, by: *text, artifact: *text, ref: *text, event: *text, detail: *text}
        runs: {type: array, items: {$ref: "#/components/schemas/Run"}}
    Run:
      type: object
      required: [schedule, number, state]
      properties:
        schedule: *text
        number: *count
        state: {enum: [running, passed, failed, interrupted]}
        step: *text
        error: *text
        commit: *text
    Schedule:
      type: object
      required: [name, cron]
      properties:
        name: *text
        cron: *text
        refs: *texts
        next: *text
        last: {$ref: "#/components/schemas/Run"}
        problem: *text
    Schedules:
      type: object
      required: [schedules]
      properties:
        schedules: {type: array, items: {$ref: "#/components/schemas/Schedule"}}
    Moved:
      type: object
      properties:
        ref: *text
        url: *text
        bytes: *count
        versions:
          type: array
          items: {type: object, required: [ref], properties: {ref: *text, bytes: *count}}
    Audit:
      type: object
      required: [versions, files, bytes, damaged, repaired]
      properties:
        versions: *count
        files: *count
        bytes: *count
        damaged: &findings
          type: array
          items: {type: object, properties: {ref: *text, part: *text, path: *text, reason: *text}}
        repaired: *findings
    Collection:
      type: object
      required: [dry_run, freed]
      properties:
        dry_run: *switch
        freed: *count
        kept: &tally {type: object, properties: {objects: *count, bytes: *count}}
        repacked: *tally
        spared: *tally
        removed: *tally
    Status:
      type: object
      required: [pid, store, log_entries, jobs, mount, cache, builds, refusals]
      properties:
        pid: *count
        store: *text
        store_error: *text
        log_entries: *count
        jobs: *count
        mount: {type: [string, "null"]}
        cache:
          type: object
          properties: {size: *count, used: *count, pinned: *count, hit_rate: {type: [number, "null"]}}
        builds:
          type: array
          items:
            type: object
            required: [ref, phase]
            properties: {ref: *text, phase: *text, detail: *text, seconds: *number}
        refusals: *objects
    Mount:
      type: object
      required: [mount, already]
      properties: {mount: *text, already: *switch}
    Link:
      type: object
      required: [url]
      properties: {url: *text}
