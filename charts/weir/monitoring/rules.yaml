# Prometheus reads this file as it is, and the chart wraps it in a PrometheusRule.
groups:
  - name: weir
    rules:
      # From the operator, so that it also fires for a job with no pods.
      - alert: WeirJobNotRunning
        expr: max by (namespace, streamjob) (weir_streamjob_phase{phase!~"Running|Suspended|Finished"}) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.streamjob }} has not been running for 10 minutes."
          description: "`kubectl -n {{ $labels.namespace }} describe streamjob {{ $labels.streamjob }}` says why."

      - alert: WeirJobStalled
        expr: max by (namespace, streamjob, reason) (weir_streamjob_condition{condition="Stalled"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.streamjob }} is stalled: {{ $labels.reason }}."
          description: Its spec does not take effect until someone acts. The message of its condition says how.

      - alert: WeirJobRestarting
        expr: sum by (namespace, streamjob) (increase(weir_job_restarts_total[15m])) > 3
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.streamjob }} keeps restarting."
          description: See the exceptions on the job's dashboard.

      - alert: WeirCheckpointsFailing
        expr: |
          sum by (namespace, streamjob) (increase(weir_checkpoints_failed_total[15m]))
          > sum by (namespace, streamjob) (increase(weir_checkpoints_completed_total[15m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Most checkpoints of {{ $labels.namespace }}/{{ $labels.streamjob }} fail."
          description: The job's dashboard has the cause of each. Check the object store first.

      # A JobManager that stands by or has ended takes no checkpoints, and that of a batch job has no interval.
      - alert: WeirCheckpointStale
        expr: |
          max by (namespace, streamjob) (
            weir_checkpoint_age_seconds > 2 * weir_checkpoint_interval_seconds + 600
            unless ignoring (phase) weir_job_phase{phase=~"Standby|Stopped|Finished|Failed"} == 1
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.streamjob }} has had no checkpoint for {{ $value | humanizeDuration }}."
          description: Its exactly-once sinks commit nothing meanwhile. See the checkpoints on the job's dashboard.

      # An operator counts with its best subtask, since one that lags alone shows in the operators below it.
      # A job that is catching up needs nobody.
      - alert: WeirWatermarkLagging
        expr: |
          max by (namespace, streamjob) (
            min by (namespace, streamjob, id) (weir_subtask_watermark_lag_seconds) > 900
            unless min by (namespace, streamjob, id) (weir_subtask_watermark_lag_seconds)
              < min by (namespace, streamjob, id) (weir_subtask_watermark_lag_seconds offset 10m) - 60
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The watermark of {{ $labels.namespace }}/{{ $labels.streamjob }} is {{ $value | humanizeDuration }} behind."
          description: Windows and timers fire late or not at all. Look for a silent partition, or a bottleneck.

      - alert: WeirBackpressure
        expr: max by (namespace, streamjob) (avg_over_time(weir_subtask_backpressure_ratio[5m])) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.streamjob }} has been under backpressure for 30 minutes."
          description: The job's dashboard marks the bottleneck. Raise the parallelism, unless one subtask has all the load.

      - alert: WeirMemoryNearLimit
        expr: process_resident_memory_bytes / (weir_taskmanager_memory_limit_bytes > 0) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A TaskManager of {{ $labels.namespace }}/{{ $labels.streamjob }} uses {{ $value | humanizePercentage }} of its memory."
          description: Raise spec.taskManager.resources.limits.memory, or give each TaskManager fewer slots.

      - alert: WeirOperatorDown
        expr: absent(weir_controller_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No weir operator leads.
          description: Jobs run on, but no pod is replaced, no edit takes effect, and WeirJobNotRunning cannot fire.
