FROM python:3.11-slim

# Kernels are compiled for this processor at the first start, and kept with the data.
ENV FOLDWISE_DATA_DIR=/data NUMBA_CACHE_DIR=/data/kernels MPLCONFIGDIR=/tmp/matplotlib
RUN --mount=target=/source \
    pip install --no-cache-dir -c /source/constraints.txt /source
RUN useradd --system --uid 10001 foldwise && install -d -o foldwise /data

USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health')"]
# It will not start without FOLDWISE_API_KEYS, or FOLDWISE_ALLOW_UNAUTHENTICATED=true.
CMD ["foldwise", "serve", "--host", "0.0.0.0"]
