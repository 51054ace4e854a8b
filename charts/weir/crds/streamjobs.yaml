# Generated from the Rust types: UPDATE_EXPECT=1 cargo test -p weir-crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    weir.dev/version: 0.1.0
  name: streamjobs.weir.dev
spec:
  conversion:
    strategy: None
  group: weir.dev
  names:
    kind: StreamJob
    listKind: StreamJobList
    plural: streamjobs
    shortNames:
    - sj
    singular: streamjob
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.parallelism
      name: Parallelism
      type: integer
    - jsonPath: .status.lastCheckpoint.time
      name: Checkpoint
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A stateful stream job, written in Flink SQL or as a Rust program.
        properties:
          metadata:
            properties:
              name:
                maxLength: 63
                type: string
            type: object
          spec:
            description: The job, and how to run it.
            properties:
              args:
                description: The arguments of `command`.
                items:
                  type: string
                type: array
              autoscaling:
                description: Sizes the job from its load. `parallelism` is then only where a new job starts.
                properties:
                  max:
                    description: The most parallelism.
                    format: int64
                    maximum: 32768
                    minimum: 1
                    type: integer
                  min:
                    description: The least parallelism. By default, 1.
                    format: int64
                    maximum: 32768
                    minimum: 1
                    type: integer
                  targetUtilization:
                    description: The share of their time that the busiest tasks should work, from 0.1 to 1. By default, 0.7.
                    format: double
                    type: number
                    x-kubernetes-validations:
                    - message: must be from 0.1 to 1
                      rule: self >= 0.1 && self <= 1.0
                required:
                - max
                type: object
                x-kubernetes-validations:
                - message: min must not exceed max
                  rule: '!has(self.min) || self.min <= self.max'
              checkpoints:
                description: Where and how often the job's state is stored.
                properties:
                  interval:
                    description: Such as `10s`. Overrides the script's `execution.checkpointing.interval`.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: expected a whole number above zero and one of ms, s, min, h and d, such as 10s
                      rule: self.matches('^0*[1-9][0-9]* *(ms|s|m|min|h|d)$')
                  mode:
                    description: Overrides the script's `execution.checkpointing.mode`. By default, `ExactlyOnce`.
                    enum:
                    - ExactlyOnce
                    - AtLeastOnce
                    type: string
                  retain:
                    description: How many of the newest checkpoints to keep. By default, 3.
                    format: int64
                    maximum: 100
                    minimum: 1
                    type: integer
                  url:
                    description: Such as `s3://bucket/weir`. The job's own folder is `URL/NAMESPACE/NAME`. By default, the operator's.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: expected a URL such as s3://bucket/weir
                      rule: self.matches('^[a-z][a-z0-9]*://.+')
                type: object
              command:
                description: A Rust job's program in `image`, as on a container.
                items:
                  type: string
                type: array
              env:
                description: Variables for every pod, as on a container. They fill `${NAME}` in option values and configure stores.
                items:
                  description: EnvVar represents an environment variable present in a Container.
                  properties:
                    name:
                      description: Name of the environment variable. Must be a C_IDENTIFIER.
                      type: string
                    value:
                      description: 'Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. "$$(VAR_NAME)" will produce the string literal "$(VAR_NAME)". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to "".'
                      type: string
                    valueFrom:
                      description: Source for the environment variable's value. Cannot be used if value is not empty.
                      properties:
                        configMapKeyRef:
                          description: Selects a key of a ConfigMap.
                          properties:
                            key:
                              description: The key to select.
                              type: string
                            name:
                              description: 'Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                              type: string
                            optional:
                              description: Specify whether the ConfigMap or its key must be defined
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                        fieldRef:
                          description: 'Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels[''<KEY>'']`, `metadata.annotations[''<KEY>'']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs.'
                          properties:
                            apiVersion:
                              description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                              type: string
                            fieldPath:
                              description: Path of the field to select in the specified API version.
                              type: string
                          required:
                          - fieldPath
                          type: object
                        resourceFieldRef:
                          description: 'Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported.'
                          properties:
                            containerName:
                              description: 'Container name: required for volumes, optional for env vars'
                              type: string
                            divisor:
                              description: Specifies the output format of the exposed resources, defaults to "1"
                              x-kubernetes-int-or-string: true
                            resource:
                              description: 'Required: resource to select'
                              type: string
                          required:
                          - resource
                          type: object
                        secretKeyRef:
                          description: Selects a key of a secret in the pod's namespace
                          properties:
                            key:
                              description: The key of the secret to select from.  Must be a valid secret key.
                              type: string
                            name:
                              description: 'Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                              type: string
                            optional:
                              description: Specify whether the Secret or its key must be defined
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                type: array
              envFrom:
                description: ConfigMaps and Secrets to take variables from, as on a container.
                items:
                  description: EnvFromSource represents the source of a set of ConfigMaps or Secrets
                  properties:
                    configMapRef:
                      description: The ConfigMap to select from
                      properties:
                        name:
                          description: 'Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                          type: string
                        optional:
                          description: Specify whether the ConfigMap must be defined
                          type: boolean
                      required:
                      - name
                      type: object
                    prefix:
                      description: Optional text to prepend to the name of each environment variable. Must be a C_IDENTIFIER.
                      type: string
                    secretRef:
                      description: The Secret to select from
                      properties:
                        name:
                          description: 'Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                          type: string
                        optional:
                          description: Specify whether the Secret must be defined
                          type: boolean
                      required:
                      - name
                      type: object
                  type: object
                type: array
              image:
                description: The image of the job's pods. By default, the operator's own at the job's last upgrade.
                type: string
              jobManager:
                description: The pod that coordinates the job.
                properties:
                  podTemplate:
                    description: Merged into the pod. The job's container is named `weir`.
                    properties:
                      metadata:
                        description: Labels and annotations.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: Added to weir's own.
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            description: Added to weir's own.
                            type: object
                        type: object
                      spec:
                        description: Any part of the object's spec.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  resources:
                    description: As on a container.
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.

                          This is an alpha field and requires enabling the DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used. It makes that resource available inside a container.
                              type: string
                            request:
                              description: Request is the name chosen for a request in the referenced claim. If empty, everything from the claim is made available, otherwise only the result of this request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          description: "Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.\n\nThe serialization format is:\n\n``` <quantity>        ::= <signedNumber><suffix>\n\n\t(Note that <suffix> may be empty, from the \"\" case in <decimalSI>.)\n\n<digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= \"+\" | \"-\" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei\n\n\t(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)\n\n<decimalSI>       ::= m | \"\" | k | M | G | T | P | E\n\n\t(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)\n\n<decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ```\n\nNo matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.\n\nWhen a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.\n\nBefore serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:\n\n- No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.\n\nThe sign will be omitted unless the number is negative.\n\nExamples:\n\n- 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\"\n\nNote that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.\n\nNon-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)\n\nThis format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation."
                          x-kubernetes-int-or-string: true
                        description: 'Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/'
                        type: object
                      requests:
                        additionalProperties:
                          description: "Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.\n\nThe serialization format is:\n\n``` <quantity>        ::= <signedNumber><suffix>\n\n\t(Note that <suffix> may be empty, from the \"\" case in <decimalSI>.)\n\n<digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= \"+\" | \"-\" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei\n\n\t(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)\n\n<decimalSI>       ::= m | \"\" | k | M | G | T | P | E\n\n\t(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)\n\n<decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ```\n\nNo matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.\n\nWhen a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.\n\nBefore serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:\n\n- No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.\n\nThe sign will be omitted unless the number is negative.\n\nExamples:\n\n- 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\"\n\nNote that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.\n\nNon-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)\n\nThis format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation."
                          x-kubernetes-int-or-string: true
                        description: 'Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/'
                        type: object
                    type: object
                type: object
              maxParallelism:
                description: The number of key groups, which caps `parallelism`. By default, the script's or 128. It cannot change.
                format: int64
                maximum: 32768
                minimum: 1
                type: integer
              parallelism:
                description: How many parallel tasks run each step. Overrides the script's `parallelism.default`.
                format: int64
                maximum: 32768
                minimum: 1
                type: integer
              restore:
                description: Replaces the job's state, once for each change of this field. It may take over another cluster's folder.
                properties:
                  before:
                    description: The job's newest retained checkpoint or savepoint before this time.
                    format: date-time
                    type: string
                  fresh:
                    description: Starts with no state, and reads the inputs from their start.
                    type: boolean
                  nonce:
                    description: Any text. Change it to repeat the same restore.
                    type: string
                  savepoint:
                    description: The name of a Savepoint in the job's namespace.
                    type: string
                  url:
                    description: A savepoint's URL, a job's checkpoint folder for its newest checkpoint, or `FOLDER#ID` for another.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: expected a URL such as s3://bucket/weir
                      rule: self.matches('^[a-z][a-z0-9]*://.+')
                type: object
                x-kubernetes-validations:
                - message: set exactly one of savepoint, url, before and fresh
                  rule: '[has(self.savepoint), has(self.url), has(self.before), has(self.fresh) && self.fresh].exists_one(given, given)'
              savepoints:
                description: Takes savepoints on a schedule.
                properties:
                  keep:
                    description: How many scheduled savepoints to keep. Older ones are deleted, from the store too. By default, 7.
                    format: int64
                    maximum: 1000
                    minimum: 1
                    type: integer
                  schedule:
                    description: In cron's five fields, in UTC, such as `0 3 * * *`.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: expected cron's five fields, such as `0 3 * * *`
                      rule: self.matches('^ *[^ ]+( +[^ ]+){4} *$')
                required:
                - schedule
                type: object
              serviceAccountName:
                description: The service account of the job's pods, for a cloud identity. Its API token is not mounted.
                type: string
              sql:
                description: A Flink SQL script. Set exactly one of `sql`, `sqlFrom` and `command`.
                type: string
              sqlFrom:
                description: The parts of a Flink SQL script, which are joined in order.
                items:
                  description: One part of a script.
                  properties:
                    configMapKeyRef:
                      description: A key of a ConfigMap in the job's namespace.
                      properties:
                        key:
                          description: The key that holds the SQL.
                          minLength: 1
                          type: string
                        name:
                          description: The ConfigMap's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - key
                      - name
                      type: object
                  required:
                  - configMapKeyRef
                  type: object
                type: array
              suspend:
                description: Stops the job at a checkpoint and removes its pods, until it is unset. A batch job then starts over.
                type: boolean
              taskManager:
                description: The pods that process rows.
                properties:
                  podTemplate:
                    description: Merged into each pod. The job's container is named `weir`.
                    properties:
                      metadata:
                        description: Labels and annotations.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: Added to weir's own.
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            description: Added to weir's own.
                            type: object
                        type: object
                      spec:
                        description: Any part of the object's spec.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  resources:
                    description: As on a container. The memory limit sets the budget for caches and buffers.
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.

                          This is an alpha field and requires enabling the DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used. It makes that resource available inside a container.
                              type: string
                            request:
                              description: Request is the name chosen for a request in the referenced claim. If empty, everything from the claim is made available, otherwise only the result of this request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          description: "Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.\n\nThe serialization format is:\n\n``` <quantity>        ::= <signedNumber><suffix>\n\n\t(Note that <suffix> may be empty, from the \"\" case in <decimalSI>.)\n\n<digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= \"+\" | \"-\" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei\n\n\t(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)\n\n<decimalSI>       ::= m | \"\" | k | M | G | T | P | E\n\n\t(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)\n\n<decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ```\n\nNo matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.\n\nWhen a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.\n\nBefore serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:\n\n- No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.\n\nThe sign will be omitted unless the number is negative.\n\nExamples:\n\n- 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\"\n\nNote that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.\n\nNon-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)\n\nThis format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation."
                          x-kubernetes-int-or-string: true
                        description: 'Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/'
                        type: object
                      requests:
                        additionalProperties:
                          description: "Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.\n\nThe serialization format is:\n\n``` <quantity>        ::= <signedNumber><suffix>\n\n\t(Note that <suffix> may be empty, from the \"\" case in <decimalSI>.)\n\n<digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= \"+\" | \"-\" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei\n\n\t(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)\n\n<decimalSI>       ::= m | \"\" | k | M | G | T | P | E\n\n\t(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)\n\n<decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ```\n\nNo matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.\n\nWhen a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.\n\nBefore serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:\n\n- No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.\n\nThe sign will be omitted unless the number is negative.\n\nExamples:\n\n- 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\"\n\nNote that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.\n\nNon-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)\n\nThis format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation."
                          x-kubernetes-int-or-string: true
                        description: 'Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/'
                        type: object
                    type: object
                  slots:
                    description: How much of the job's parallelism one pod takes. By default, 2.
                    format: int64
                    maximum: 32768
                    minimum: 1
                    type: integer
                  volumeClaimTemplate:
                    description: The `metadata` and `spec` of a PersistentVolumeClaim, for local state that outlives a pod.
                    properties:
                      metadata:
                        description: Labels and annotations.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: Added to weir's own.
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            description: Added to weir's own.
                            type: object
                        type: object
                      spec:
                        description: Any part of the object's spec.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                type: object
              upgrade:
                description: What an edit may do.
                properties:
                  allowStateLoss:
                    description: Lets an edit drop the state that the new job has no place for. Without it, such an edit is refused.
                    type: boolean
                type: object
            type: object
            x-kubernetes-validations:
            - message: set exactly one of sql, sqlFrom and command
              rule: '[has(self.sql), has(self.sqlFrom) && size(self.sqlFrom) > 0, has(self.command) && size(self.command) > 0].exists_one(given, given)'
            - message: args needs command; an SQL job takes no arguments
              rule: '!has(self.args) || size(self.args) == 0 || (has(self.command) && size(self.command) > 0)'
            - message: parallelism must not exceed maxParallelism
              rule: '!has(self.parallelism) || !has(self.maxParallelism) || self.parallelism <= self.maxParallelism'
            - message: autoscaling.max must not exceed maxParallelism
              rule: '!has(self.autoscaling) || !has(self.maxParallelism) || self.autoscaling.max <= self.maxParallelism'
            - message: maxParallelism cannot change, because the job's state is divided by it
              rule: has(self.maxParallelism) == has(oldSelf.maxParallelism) && (!has(self.maxParallelism) || self.maxParallelism == oldSelf.maxParallelism)
          status:
            default:
              observedGeneration: -1
            description: What the operator last saw of the job.
            properties:
              conditions:
                description: '`Ready`, `Reconciling` and `Stalled`.'
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastCheckpoint:
                description: The newest complete checkpoint.
                properties:
                  id:
                    description: Rises with every checkpoint.
                    format: int64
                    minimum: 0
                    type: integer
                  time:
                    description: When it completed.
                    format: date-time
                    type: string
                  totalBytes:
                    description: All state that it refers to.
                    format: int64
                    minimum: 0
                    type: integer
                  uploadedBytes:
                    description: The state that it added to the store.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - id
                - time
                - totalBytes
                - uploadedBytes
                type: object
              lastHandover:
                description: 'The latest planned move of the tasks: a rescale or a drain.'
                properties:
                  from:
                    description: The parallelism before.
                    format: int64
                    minimum: 0
                    type: integer
                  pauseMillis:
                    description: For how long no row was processed.
                    format: int64
                    minimum: 0
                    type: integer
                  reason:
                    description: Why the tasks moved.
                    type: string
                  time:
                    description: When it happened.
                    format: date-time
                    type: string
                  to:
                    description: The parallelism after.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - from
                - pauseMillis
                - reason
                - time
                - to
                type: object
              lastRecovery:
                description: The latest restore from a checkpoint.
                properties:
                  downloadedBytes:
                    description: The state that was fetched from the store.
                    format: int64
                    minimum: 0
                    type: integer
                  localBytes:
                    description: The state that was found on the TaskManagers' disks.
                    format: int64
                    minimum: 0
                    type: integer
                  time:
                    description: When all tasks ran again.
                    format: date-time
                    type: string
                required:
                - downloadedBytes
                - localBytes
                - time
                type: object
              observedGeneration:
                default: -1
                description: The generation of the spec that this status describes, or -1 before the operator has seen any.
                format: int64
                type: integer
              parallelism:
                description: The parallelism that the job runs at, or 0 while it runs no tasks.
                format: int64
                minimum: 0
                type: integer
              phase:
                description: A one-word summary. Automation should read the conditions.
                enum:
                - Pending
                - Starting
                - Running
                - Restarting
                - Upgrading
                - Suspending
                - Suspended
                - Finished
                - Failed
                type: string
              revision:
                description: The revision that the spec asks for. Its pods have it as the label `weir.dev/revision`.
                type: string
              runningRevision:
                description: The revision that runs, or ran last. It differs from `revision` until an upgrade has succeeded.
                type: string
              selector:
                description: Selects the job's TaskManager pods.
                type: string
              targetParallelism:
                description: The parallelism that the job aims for. It runs below that while it lacks TaskManagers.
                format: int64
                minimum: 0
                type: integer
            type: object
        required:
        - spec
        title: StreamJob
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.parallelism
        statusReplicasPath: .status.parallelism
      status: {}
