"""A small Django application.  `django_shop.py work` handles its jobs.

`django_shop.py order N` makes N requests from eight threads, of which every tenth fails.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import django
from django.conf import settings
from django.db import close_old_connections, connection, models
from django.http import JsonResponse
from django.urls import path

import drover

settings.configure(SECRET_KEY="test", ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], DATABASES={
    "default": json.loads(os.environ["SHOP_DATABASE"]) | dict(
        ENGINE="django.db.backends.postgresql", ATOMIC_REQUESTS=True, CONN_MAX_AGE=None)})
django.setup()
connection.ensure_connection()  # on import, where forked handlers would come to share it

worker = drover.Worker()
worker.after_job(close_old_connections)


class Order(models.Model):
    item = models.TextField()

    class Meta:
        app_label = "shop"


@worker.task("ship", max_attempts=1, timeout="30s")
def ship(job):
    order = Order.objects.get(id=job.params["order"])
    return {"item": order.item, "backend": connection.connection.info.backend_pid}


def place_order(request, item):
    order = Order.objects.create(item=item)
    job = ship.submit({"order": order.id, "item": item}, conn=connection)
    if item.endswith("9"):
        raise RuntimeError("the card was declined")
    return JsonResponse({"job": job})


urlpatterns = [path("order/<item>", place_order)]


def order(count):
    from django.test import Client

    def post(number):
        return Client(raise_request_exception=False).post(f"/order/item{number}").status_code

    with ThreadPoolExecutor(8) as threads:
        print(json.dumps(list(threads.map(post, range(count)))))


if sys.argv[1] == "work":
    worker.run()
else:
    order(int(sys.argv[2]))
