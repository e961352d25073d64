"""The Celery app, which carries tasks from a coordinator to the workers."""

from celery import Celery

from vlmt_common.jobs.broker.address import Address
from vlmt_common.jobs.broker.state import PRIORITIES, PRIORITY_SEPARATOR
from vlmt_common.jobs.messages import Task
from vlmt_common.messages import Stage


def celery_app(address: Address) -> Celery:
    app = Celery("vlmt", set_as_current=False)
    app.conf.update(
        # Celery lets CELERY_BROKER_URL override broker_url, but not these two.
        broker_read_url=address.celery_url,
        broker_write_url=address.celery_url,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        broker_transport_options={
            # Kombu frees a worker's one prefetch slot only once Redis has recorded the acknowledgement, so a task that
            # ended while Redis was away would be its last. The coordinator does not need that record.
            "ack_emulation": False,
            "priority_steps": list(PRIORITIES),
            "sep": PRIORITY_SEPARATOR,
            "socket_timeout": 30,
            "socket_connect_timeout": 5,
            "socket_keepalive": True,
        },
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        task_acks_late=True,
        task_publish_retry=False,  # the coordinator sends again whatever is neither queued nor leased
        worker_prefetch_multiplier=1,
        worker_cancel_long_running_tasks_on_connection_loss=True,  # a solo pool has none then, but False warns
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
    )
    return app


def task_name(stage: Stage) -> str:
    return f"vlmt.{stage}"


def send(app: Celery, task: Task, queue: str, urgent: bool = False) -> int:
    """Returns the priority that it was sent with."""
    priority = PRIORITIES[0 if urgent else 1]
    app.send_task(task_name(task.stage), [task.model_dump()], task_id=task.key, queue=queue, priority=priority)
    return priority
