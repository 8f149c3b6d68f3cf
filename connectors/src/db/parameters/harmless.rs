//! Driver parameters that tune what sqarrow does not have, or ask for what it always does.
//!
//! None chooses a server, a database, a schema or rows, or changes a value. Any database takes them all, since scripts
//! carry one list from URL to URL.

const PG_JDBC: &str = "adaptiveFetch adaptiveFetchMaximum adaptiveFetchMinimum allowEncodingChanges \
    assumeMinServerVersion autosave binaryTransfer binaryTransferDisable binaryTransferEnable cancelSignalTimeout \
    charSet cleanupSavepoints compatible databaseMetadataCacheFields databaseMetadataCacheFieldsMiB \
    defaultRowFetchSize disableColumnSanitiser escapeSyntaxCallMode groupStartupParameters hideUnprivilegedObjects \
    hostRecheckSeconds loadBalanceHosts logLevel logServerErrorDetail logUnclosedConnections loggerFile loggerLevel \
    maxResultBuffer maxSendBufferSize preferQueryMode prepareThreshold preparedStatementCacheQueries \
    preparedStatementCacheSizeMiB protocolVersion quoteReturningIdentifiers reWriteBatchedInserts readOnlyMode \
    receiveBufferSize sendBufferSize stringtype tcpKeepAlive tcpNoDelay unknownLength fetchSize jaasApplicationName \
    jaasLogin kerberosServerName OpenSourceSubProtocolOverride useSpnego";

/// With those that hosted services add to their URLs.
const LIBPQ: &str = "client_encoding fallback_application_name keepalives keepalives_count keepalives_idle \
    keepalives_interval load_balance_hosts tcp_user_timeout connection_limit pgbouncer pool_timeout \
    statement_cache_size supa";

const CONNECTOR_J: &str = "allowLoadLocalInfile allowLoadLocalInfileInPath allowMasterDownConnections \
    allowMultiQueries allowNanAndInf allowPublicKeyRetrieval allowReplicaDownConnections allowSlaveDownConnections \
    allowSourceDownConnections allowUrlInLocalInfile alwaysSendSetIsolation autoClosePStmtStreams autoDeserialize \
    autoReconnect autoReconnectForPools autoSlowLog blobSendChunkSize cacheCallableStmts cacheDefaultTimeZone \
    cachePrepStmts cacheResultSetMetadata cacheServerConfiguration callableStmtCacheSize characterEncoding \
    characterSetResults clobberStreamingResults compensateOnDuplicateKeyUpdateCounts connectionAttributes \
    continueBatchOnError createDatabaseIfNotExist databaseTerm defaultFetchSize \
    detectCustomCollations disconnectOnExpiredPasswords dontCheckOnDuplicateKeyUpdateInSQL dontTrackOpenResources \
    dumpQueriesOnException elideSetAutoCommits emulateLocators emulateUnsupportedPstmts enableEscapeProcessing \
    enablePacketDebug enableQueryTimeouts explainSlowQueries failOverReadOnly forceConnectionTimeZoneToSession \
    gatherPerfMetrics generateSimpleParameterMetadata getProceduresReturnsFunctions \
    holdResultsOpenOverStatementClose ignoreNonTxTables includeInnodbStatusInDeadlockExceptions \
    includeThreadDumpInDeadlockExceptions includeThreadNamesAsStatementComment initialTimeout interactiveClient \
    jdbcCompliantTruncation largeRowSizeThreshold locatorFetchBufferSize logSlowQueries logXaCommands logger \
    maintainTimeStats maxAllowedPacket maxQuerySizeToLog maxReconnects metadataCacheSize \
    netTimeoutForStreamingResults noAccessToProcedureBodies noDatetimeStringSync nullCatalogMeansCurrent \
    nullDatabaseMeansCurrent nullNamePatternMatchesAll packetDebugBufferSize paranoid pedantic \
    pinGlobalTxToPhysicalConnection prepStmtCacheSize prepStmtCacheSqlLimit preserveInstants \
    processEscapeCodesForPrepStmts profileSQL queriesBeforeRetryMaster queriesBeforeRetrySource \
    queryTimeoutKillsConnection readOnlyPropagatesToServer reconnectAtTxEnd relaxAutoCommit \
    reportMetricsIntervalMillis resultSetSizeThreshold retriesAllDown rewriteBatchedStatements \
    rollbackOnPooledClose secondsBeforeRetryMaster secondsBeforeRetrySource slowQueryThresholdMillis \
    slowQueryThresholdNanos strictUpdates tcpRcvBuf tcpSndBuf tcpTrafficClass traceProtocol trackSessionState \
    treatUtilDateAsTimestamp useAffectedRows useColumnNamesInFindColumn useCompression useConfigs useCursorFetch \
    useFastDateParsing useFastIntParsing useHostsInPrivileges useInformationSchema useJDBCCompliantTimezoneShift \
    useLegacyDatetimeCode useLocalSessionState useLocalTransactionState useNanosForElapsedTime \
    useOldAliasMetadataBehavior useOnlyServerErrorMessages useReadAheadInput useServerPrepStmts \
    useStreamLengthsInPrepStmts useTimezone useUnbufferedInput useUnicode useUsageAdvisor \
    authenticationPlugins defaultAuthenticationPlugin disabledAuthenticationPlugins emptyStringsConvertToZero \
    ha.loadBalanceStrategy loadBalanceAutoCommitStatementThreshold loadBalanceBlacklistTimeout \
    loadBalanceBlocklistTimeout loadBalanceConnectionGroup loadBalancePingTimeout loadBalanceStrategy \
    noTimezoneConversionForDateType noTimezoneConversionForTimeType transformedBitIsBoolean \
    treatMysqlDatetimeAsTimestamp useGmtMillisForDatetimes useSSPSCompatibleTimezoneShift";

const MARIADB_J: &str = "allowLocalInfile autocommit disableMariaDbDriver disablePipeline failoverLoopRetries log \
    maxIdleTime maxPoolSize minPoolSize permitMysqlScheme pool poolName poolValidMinDelay registerJmxPool \
    returnMultiValuesGeneratedIds tcpAbortiveClose tcpKeepCount tcpKeepIdle tcpKeepInterval transactionReplay \
    transactionIsolation \
    transactionReplaySize useBatchMultiSend useBatchMultiSendNumber useBulkStmts useBulkStmtsForInserts \
    useCatalogTerm useMysqlMetadata usePipelineAuth useResetConnection validConnectionTimeout";

const SQL_SERVER: &str = "cancelQueryTimeout connectRetryCount connectRetryInterval disableStatementPooling \
    lastUpdateCount multiSubnetFailover packetSize prepareSQL responseBuffering selectMethod \
    sendStringParametersAsUnicode statementPoolingCacheSize useBulkCopyForBatchInsert useCursors useLOBs \
    workstationID xopenStates";

const ORACLE: &str = "defaultBatchValue defaultRowPrefetch oracle.jdbc.defaultLobPrefetchSize oracle.jdbc.fanEnabled \
    oracle.jdbc.implicitStatementCacheSize oracle.jdbc.timezoneAsRegion oracle.net.disableOob oracle.net.keepAlive \
    remarksReporting useFetchSizeWithLongColumn";

const SQLITE: &str = "busy_timeout cache cache_size mmap_size shared_cache temp_store";

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    [PG_JDBC, LIBPQ, CONNECTOR_J, MARIADB_J, SQL_SERVER, ORACLE, SQLITE].into_iter().flat_map(|list| list.split(' '))
}

pub fn has(name: &str) -> bool {
    names().any(|harmless| harmless.eq_ignore_ascii_case(name))
}

/// Those that are harmless with one value. Both are in lower case.
pub fn has_with(name: &str, value: &str) -> bool {
    matches!(
        (name, value),
        ("applicationintent", "readwrite")
            | ("maxrows", "0" | "-1")
            | ("protocol", "tcp")
            | ("sendfractionalseconds" | "usefractionalseconds", "true")
            | ("replication" | "dnssrv" | "padcharswithspace" | "blobsarestrings", "false")
            | ("functionsneverreturnblobs" | "useoldutf8behavior" | "yearisdatetype", "false")
    )
}
