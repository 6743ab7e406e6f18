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
  number: &number {type: number}
  texts: &texts {type: array, items: *text}
  object: &object {type: object}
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
    refs: *refs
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
  just-refs: &takes-refs
    required: true
    content:
      application/json: {schema: {<<: *arguments, required: [refs], properties: {refs: *refs}}}

paths:
  /v1/{kind}/{name}/{version}/files:
    parameters: *of-version
    get:
      operationId: list_files
      tags: [Files]
      summary: Describe a file, or list a folder in the order of its names' bytes
      description: It never builds; an unbuilt version gives 409 with the code not_yet.
      parameters:
        - *file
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
      required: [ref, entry, total, entries, next]
      additionalProperties: false
      properties:
        ref: *text
        entry: {$ref: "#/components/schemas/Entry"}
        total: *count
        entries: {type: array, items: {$ref: "#/components/schemas/Entry"}}
        next: {type: [string, "null"]}
