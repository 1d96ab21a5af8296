# Prometheus rules for kerntape metrics. docs/monitoring.md explains them.
#
# They compare ranks across exporters, by job_id and communicator, so each node need export only its
# own. The first two drop what a dead exporter left in its file.
groups:
  - name: kerntape
    rules:
      - record: rank:kerntape_state:fresh
        expr: |
          max by (job_id, host, rank, state) (
            kerntape_rank_state == 1
            and on (job, instance) time() - kerntape_last_update_timestamp_seconds < 180
          )

      # Only ranks that live, and are not paused, have this.
      - record: rank:kerntape_stall_seconds:fresh
        expr: |
          min by (job_id, host, rank) (
            kerntape_stall_seconds
            and on (job, instance) time() - kerntape_last_update_timestamp_seconds < 180
          )

      # No rank has got anywhere for five minutes, and some wait for their GPU. PyTorch gives up
      # after ten.
      - record: job_id:kerntape_hang_seconds:min
        expr: |
          min by (job_id) (rank:kerntape_stall_seconds:fresh{rank!=""}) > 300
          and on (job_id)
          rank:kerntape_state:fresh{rank!="", state=~"in_call|unfinished|in_kernel|in_collective"}

      - record: rank:kerntape_collectives:hung
        expr: |
          max by (job_id, host, rank, communicator) (kerntape_collectives_total)
          and on (job_id, host, rank) rank:kerntape_stall_seconds:fresh
          and on (job_id) job_id:kerntape_hang_seconds:min

      # A communicator that joins stages of a pipeline is left out: they wait unequally by design.
      - record: rank:kerntape_collective_ratio:avg5m
        expr: |
          max by (job_id, host, rank, communicator) (avg_over_time(kerntape_collective_ratio[5m]))
          and on (job_id, host, rank) rank:kerntape_state:fresh{state="running"}
          and on (job_id, host, rank) kerntape_communication_ratio
          unless on (communicator) count by (communicator) (
            count by (communicator, stage) (
              max by (job_id, host, rank, communicator) (kerntape_collectives_total)
              * on (job_id, host, rank) group_left (stage)
                topk by (job_id, host, rank) (1, kerntape_pipeline_info)
            )
          ) > 1

      # The same series, with each rank's time in all of NCCL's operations.
      - record: rank:kerntape_communication_ratio:avg5m
        expr: |
          0 * rank:kerntape_collective_ratio:avg5m
          + on (job_id, host, rank) group_left ()
            max by (job_id, host, rank) (avg_over_time(kerntape_communication_ratio[5m]))

      # How much more of their time a rank's peers spend in a communicator than it does. Most of
      # that must remain over all operations, or it has only waited for another stage or a root.
      - record: rank:kerntape_late_ratio:max
        expr: |
          max by (job_id, host, rank) (
            (
              (
                sum by (communicator) (rank:kerntape_collective_ratio:avg5m)
                - on (communicator) group_right () rank:kerntape_collective_ratio:avg5m
              )
              / on (communicator) group_left ()
                (count by (communicator) (rank:kerntape_collective_ratio:avg5m) - 1 > 0)
              - rank:kerntape_collective_ratio:avg5m
            )
            < 4 / 3 * (
              (
                sum by (communicator) (rank:kerntape_communication_ratio:avg5m)
                - on (communicator) group_right () rank:kerntape_communication_ratio:avg5m
              )
              / on (communicator) group_left ()
                (count by (communicator) (rank:kerntape_communication_ratio:avg5m) - 1 > 0)
              - rank:kerntape_communication_ratio:avg5m
            )
          )

      # How much of its own time it spends waiting for a later one.
      - record: rank:kerntape_wait_ratio:max
        expr: |
          max by (job_id, host, rank) (
            rank:kerntape_collective_ratio:avg5m
            - on (communicator) group_left ()
              min by (communicator) (rank:kerntape_collective_ratio:avg5m)
          )

      - alert: KerntapeJobHung
        expr: job_id:kerntape_hang_seconds:min
        labels: {severity: critical}
        annotations:
          summary: >-
            No rank of job {{ $labels.job_id }} has made progress for
            {{ $value | humanizeDuration }}. Run kerntape hang on its tapes.

      # A rank that is ahead in another communicator waits there, and is not the cause.
      - alert: KerntapeRankBehind
        expr: |
          max by (job_id, host, rank) (
            max by (communicator) (rank:kerntape_collectives:hung)
            - on (communicator) group_right () rank:kerntape_collectives:hung
          ) > 0
          unless on (job_id, host, rank) (
            rank:kerntape_collectives:hung
            > on (communicator) group_left () min by (communicator) (rank:kerntape_collectives:hung)
          )
          unless on (job_id, host, rank) rank:kerntape_state:fresh{state="in_collective"}
        labels: {severity: critical}
        annotations:
          summary: >-
            Rank {{ $labels.rank }} on {{ $labels.host }} has not issued a collective that its peers
            wait in.

      - alert: KerntapeKernelStuck
        expr: |
          rank:kerntape_stall_seconds:fresh > 300
          and on (job_id, host, rank) (
            rank:kerntape_state:fresh{state="in_kernel"}
            or rank:kerntape_state:fresh{rank="", state=~"in_call|unfinished|in_collective"}
          )
        labels: {severity: critical}
        annotations:
          summary: >-
            Work on a GPU of {{ $labels.host }} (rank {{ or $labels.rank "unknown" }}) has not
            finished for {{ $value | humanizeDuration }}.

      # Not if the whole job has gone, or if the rank has been restarted on another host.
      - alert: KerntapeRankGone
        expr: |
          rank:kerntape_state:fresh{rank!="", state=~"silent|ended"}
          and on (job_id, host, rank) kerntape_tape_age_seconds < 3600
          and on (job_id)
            rank:kerntape_state:fresh{rank!="", state=~"in_call|unfinished|in_kernel|in_collective"}
          unless on (job_id, rank) rank:kerntape_stall_seconds:fresh
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            Rank {{ $labels.rank }} on {{ $labels.host }} is {{ $labels.state }}, and others of job
            {{ $labels.job_id }} wait.

      - alert: KerntapeRanksMissing
        expr: |
          max by (job_id) (
            kerntape_job_ranks and on (job_id, host, rank) rank:kerntape_stall_seconds:fresh
          )
          - count by (job_id) (count by (job_id, rank) (rank:kerntape_state:fresh{rank!=""})) > 0
          and on (job_id) job_id:kerntape_hang_seconds:min
        labels: {severity: critical}
        annotations:
          summary: >-
            Job {{ $labels.job_id }} hangs, and no node reports {{ $value }} of its ranks.

      - alert: KerntapeCudaFault
        expr: |
          rank:kerntape_state:fresh{state="faulted"}
          and on (job_id, host, rank) kerntape_tape_age_seconds < 900
        labels: {severity: critical}
        annotations:
          summary: >-
            A CUDA context on {{ $labels.host }} (rank {{ or $labels.rank "unknown" }}) has faulted.
            Run kerntape hang on its tapes.

      # The late rank has the shortest collectives. One that waits in another communicator only
      # passes the delay on. It must outlast the average, so that one long pause does not count.
      - alert: KerntapeStraggler
        expr: |
          rank:kerntape_late_ratio:max > 0.05
          and rank:kerntape_late_ratio:max > 2 * rank:kerntape_wait_ratio:max
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The peers of rank {{ $labels.rank }} on {{ $labels.host }} spend
            {{ $value | humanizePercentage }} of their time waiting for it. Run kerntape ranks on
            the tapes of job {{ $labels.job_id }}.

      # Healthy cards meet their power cap under load.
      - alert: KerntapeGpuThrottled
        expr: |
          max by (job_id, host, rank, uuid, reason) (
            avg_over_time(kerntape_gpu_throttled{reason!="power cap"}[5m])
          ) > 0.5
          and on (job_id, host, rank) rank:kerntape_stall_seconds:fresh
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.uuid }} on {{ $labels.host }} is throttled: {{ $labels.reason }}.

      - alert: KerntapeMetricsStale
        expr: time() - kerntape_last_update_timestamp_seconds > 180
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: kerntape metrics on {{ $labels.instance }} has stopped reading the tapes.
